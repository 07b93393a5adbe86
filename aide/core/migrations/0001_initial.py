import aide.core.fields
import aide.core.models.people
import aide.core.models.tenants
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='CostCentre',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('name', models.CharField(blank=True, max_length=200)),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Group',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('name', models.CharField(blank=True, max_length=200)),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Role',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('permissions', models.JSONField(blank=True, default=list, validators=[aide.core.models.people.known_permissions])),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Tenant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.SlugField(unique=True)),
                ('name', models.CharField(blank=True, max_length=200)),
                ('generation', models.CharField(default=aide.core.models.tenants.new_generation, editable=False, max_length=32)),
                ('audit_head', models.CharField(blank=True, editable=False, max_length=200)),
            ],
        ),
        migrations.CreateModel(
            name='User',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('password', models.CharField(max_length=128, verbose_name='password')),
                ('last_login', models.DateTimeField(blank=True, null=True, verbose_name='last login')),
                ('username', models.CharField(max_length=150, unique=True, validators=[django.contrib.auth.validators.UnicodeUsernameValidator()])),
                ('name', models.CharField(blank=True, max_length=200)),
                ('email', models.EmailField(blank=True, max_length=254)),
                ('department', models.CharField(blank=True, max_length=200)),
                ('language', models.CharField(blank=True, help_text='The language that they prefer answers in.', max_length=50)),
                ('style', models.CharField(blank=True, help_text='How they prefer answers, such as brief.', max_length=200)),
                ('attributes', aide.core.fields.PairsField(blank=True, default=dict, help_text='More for prompts and search filters to use, as user.NAME.')),
                ('service', models.BooleanField(default=False, help_text='A program, which has only tokens.', verbose_name='service account')),
                ('is_active', models.BooleanField(default=True, verbose_name='active')),
                ('lapses', models.PositiveIntegerField(default=0, editable=False)),
                ('is_superuser', models.BooleanField(default=False, help_text='Runs the installation, in every tenant.', verbose_name='superuser')),
                ('cost_centre', models.ForeignKey(blank=True, help_text='Pays for their use of models.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.costcentre')),
                ('groups', models.ManyToManyField(blank=True, related_name='users', to='core.group')),
                ('roles', models.ManyToManyField(blank=True, related_name='users', to='core.role')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['username'],
                'default_manager_name': 'objects',
            },
        ),
        migrations.AddField(
            model_name='group',
            name='roles',
            field=models.ManyToManyField(blank=True, help_text='Every member has these.', related_name='groups', to='core.role'),
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('count', models.BigIntegerField()),
                ('expires_at', models.DateTimeField(db_index=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Snapshot',
            fields=[
                ('id', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('ref', models.CharField(max_length=100)),
                ('content', aide.core.fields.OrderedJson()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='role',
            name='tenant',
            field=aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant'),
        ),
        migrations.CreateModel(
            name='Revision',
            fields=[
                ('id', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('ref', models.CharField(max_length=100)),
                ('content', aide.core.fields.OrderedJson()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Preference',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('value', aide.core.fields.OrderedJson(blank=True, null=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name': 'setting',
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('holder', models.CharField(blank=True, editable=False, max_length=32)),
                ('attempts', models.PositiveSmallIntegerField(default=0, editable=False)),
                ('name', models.CharField(max_length=200)),
                ('queue', models.CharField(default='default', max_length=20)),
                ('argument', models.CharField(max_length=200)),
                ('lease_until', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
        ),
        migrations.AddField(
            model_name='group',
            name='tenant',
            field=aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant'),
        ),
        migrations.CreateModel(
            name='Grant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('permissions', aide.core.fields.KeysField(blank=True, default=list, help_text='Such as change:knowledge/hr or view:trace/desk.', validators=[aide.core.models.people.permissions_or_objects])),
                ('everyone', models.BooleanField(default=False)),
                ('when', aide.core.fields.PairsField(blank=True, default=dict, help_text='Only for those of them with these attributes, such as department: Sales.')),
                ('users', models.ManyToManyField(blank=True, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('groups', models.ManyToManyField(blank=True, related_name='+', to='core.group')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='costcentre',
            name='tenant',
            field=aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant'),
        ),
        migrations.CreateModel(
            name='Category',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('name', models.CharField(blank=True, max_length=200)),
                ('parent', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to='core.category')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name_plural': 'categories',
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='AuditEntry',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, primary_key=True, serialize=False)),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('actor', models.CharField(max_length=250)),
                ('action', models.CharField(max_length=50)),
                ('object', models.CharField(max_length=250)),
                ('outcome', models.CharField(max_length=50)),
                ('run', models.UUIDField(null=True)),
                ('digest', models.CharField(blank=True, max_length=64, verbose_name='hash of its input')),
                ('changes', aide.core.fields.OrderedJson(default=dict)),
                ('seal', models.CharField(max_length=64)),
                ('position', models.BigIntegerField(null=True)),
                ('link', models.CharField(blank=True, max_length=64)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name_plural': 'audit entries',
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='UserToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(blank=True, help_text='What it is for.', max_length=200)),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('hint', models.CharField(editable=False, max_length=4, verbose_name='ends with')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('expires_at', models.DateTimeField(blank=True, null=True)),
                ('permissions', aide.core.fields.KeysField(blank=True, default=list, help_text="If any, it has only these of its user's.", validators=[aide.core.models.people.permissions_or_objects])),
                ('parent', models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.usertoken')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['-id'],
                'abstract': False,
            },
        ),
        migrations.AddConstraint(
            model_name='role',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='core_role_key'),
        ),
        migrations.AddConstraint(
            model_name='preference',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='core_preference_key'),
        ),
        migrations.AddConstraint(
            model_name='job',
            constraint=models.UniqueConstraint(fields=('name', 'argument'), name='core_job_once'),
        ),
        migrations.AddConstraint(
            model_name='group',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='core_group_key'),
        ),
        migrations.AddConstraint(
            model_name='grant',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='core_grant_key'),
        ),
        migrations.AddConstraint(
            model_name='costcentre',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='core_costcentre_key'),
        ),
        migrations.AddConstraint(
            model_name='category',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='core_category_key'),
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['position', 'tenant'], name='core_audite_positio_8ef644_idx'),
        ),
    ]
