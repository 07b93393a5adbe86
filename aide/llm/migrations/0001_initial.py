import aide.core.fields
import aide.core.models.tenants
import aide.core.secrets
import aide.llm.models
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('core', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='DailyUsage',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, primary_key=True, serialize=False)),
                ('target', models.CharField(max_length=100)),
                ('agent', models.CharField(blank=True, max_length=64)),
                ('owner', models.CharField(blank=True, max_length=250)),
                ('token', models.CharField(blank=True, max_length=200)),
                ('cost_centre', models.CharField(blank=True, max_length=64)),
                ('provider', models.CharField(max_length=64)),
                ('model', models.CharField(max_length=200)),
                ('input_tokens', models.BigIntegerField(default=0)),
                ('output_tokens', models.BigIntegerField(default=0)),
                ('cached_tokens', models.BigIntegerField(default=0)),
                ('reasoning_tokens', models.BigIntegerField(default=0)),
                ('cost', models.DecimalField(decimal_places=12, default=0, max_digits=24)),
                ('currency', models.CharField(blank=True, max_length=3)),
                ('day', models.DateField(db_index=True)),
                ('calls', models.BigIntegerField(default=0)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name': 'usage',
                'verbose_name_plural': 'usage',
                'ordering': ['-day', 'target', 'model'],
            },
        ),
        migrations.CreateModel(
            name='Model',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('name', models.CharField(blank=True, help_text='What the provider calls it, such as deepseek-flash.', max_length=200)),
                ('kind', models.CharField(choices=[('chat', 'Chat'), ('embedding', 'Embedding'), ('rerank', 'Reranking'), ('image', 'Image')], default='chat', max_length=20)),
                ('default', models.BooleanField(default=False, help_text='Used by whatever names no model of this kind.')),
                ('parameters', aide.core.fields.OrderedJson(blank=True, default=dict, help_text='Sent with each call: {"temperature": 0.2}', validators=[aide.llm.models.valid_parameters])),
                ('identity', models.CharField(blank=True, help_text='A line that tells the model who it is.', max_length=500)),
                ('routing', models.CharField(choices=[('weight', 'By weight'), ('cost', 'The cheapest'), ('latency', 'The quickest')], default='weight', help_text='How a logical model chooses among its deployments.', max_length=10)),
                ('fallbacks', aide.core.fields.KeysField(blank=True, default=list, help_text='Chat models to try in turn when this one is busy or down.')),
                ('first_token_timeout', models.FloatField(default=20, help_text='Seconds to wait for a first token before a fallback.', validators=[django.core.validators.MinValueValidator(0.1)])),
                ('batch_size', models.PositiveSmallIntegerField(blank=True, help_text='Embedding and reranking: the most texts in one request.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(2048)])),
                ('max_input_tokens', models.PositiveIntegerField(blank=True, help_text='Embedding and reranking: longer texts are sent in parts.', null=True, validators=[django.core.validators.MinValueValidator(16)])),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('weight', models.PositiveSmallIntegerField(default=1, help_text='With 0, it is only a last resort.')),
                ('task', models.CharField(blank=True, choices=[('images', 'With images'), ('tools', 'With tools'), ('code', 'With code'), ('long', 'Over 8,000 tokens')], help_text='Preferred for such requests.', max_length=10)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('logical', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deployments', to='llm.model')),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
            ],
            options={
                'verbose_name': 'deployment',
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Price',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('input', models.DecimalField(decimal_places=6, max_digits=15, validators=[django.core.validators.MinValueValidator(0)])),
                ('output', models.DecimalField(decimal_places=6, default=0, max_digits=15, validators=[django.core.validators.MinValueValidator(0)])),
                ('cached', models.DecimalField(blank=True, decimal_places=6, help_text='If not as other input.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('reasoning', models.DecimalField(blank=True, decimal_places=6, help_text='If not as other output.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('currency', models.CharField(default='USD', max_length=3, validators=[django.core.validators.RegexValidator('\\A[A-Z]{3}\\Z', 'Give a code such as USD or CNY.')])),
                ('valid_from', models.DateField(blank=True, null=True)),
                ('valid_until', models.DateField(blank=True, help_text='The last day, in UTC.', null=True)),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='price', to='llm.model')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Provider',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('type', models.CharField(choices=aide.llm.models.provider_types, default='openai', max_length=50)),
                ('base_url', models.CharField(blank=True, help_text="Leave empty for the vendor's own.", max_length=500, validators=[django.core.validators.RegexValidator('\\Ahttps?://[^\\s/@?#]+(/[^\\s?#]*)?\\Z', 'Give an http or https address, with no key in it.')], verbose_name='base URL')),
                ('api_key', aide.core.secrets.SecretField(blank=True, help_text='Stored encrypted and never shown. A superuser may write env:NAME instead.', verbose_name='API key')),
                ('timeout', models.PositiveSmallIntegerField(default=60, help_text='Seconds of silence after which a call fails.', validators=[django.core.validators.MinValueValidator(1)])),
                ('trusted', models.BooleanField(default=False, editable=False)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='model',
            name='provider',
            field=models.ForeignKey(blank=True, help_text='Leave empty for a logical model, which has deployments.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='models', to='llm.provider'),
        ),
        migrations.CreateModel(
            name='Usage',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, primary_key=True, serialize=False)),
                ('target', models.CharField(max_length=100)),
                ('agent', models.CharField(blank=True, max_length=64)),
                ('owner', models.CharField(blank=True, max_length=250)),
                ('token', models.CharField(blank=True, max_length=200)),
                ('cost_centre', models.CharField(blank=True, max_length=64)),
                ('provider', models.CharField(max_length=64)),
                ('model', models.CharField(max_length=200)),
                ('input_tokens', models.BigIntegerField(default=0)),
                ('output_tokens', models.BigIntegerField(default=0)),
                ('cached_tokens', models.BigIntegerField(default=0)),
                ('reasoning_tokens', models.BigIntegerField(default=0)),
                ('cost', models.DecimalField(decimal_places=12, default=0, max_digits=24)),
                ('currency', models.CharField(blank=True, max_length=3)),
                ('trace', models.UUIDField(db_index=True)),
                ('idempotency_key', models.CharField(max_length=80, unique=True)),
                ('status', models.CharField(max_length=20)),
                ('estimated', models.BooleanField(default=False, help_text='The provider reported no token counts.')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name': 'model call',
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Vector',
            fields=[
                ('id', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('data', models.BinaryField()),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddConstraint(
            model_name='provider',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='llm_provider_key'),
        ),
        migrations.AddConstraint(
            model_name='model',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='llm_model_key'),
        ),
    ]
