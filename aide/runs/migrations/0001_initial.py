import aide.core.fields
import aide.core.models.tenants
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
            name='Conversation',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('target', models.CharField(max_length=100)),
                ('owner', models.CharField(max_length=250)),
                ('title', models.CharField(max_length=100)),
                ('files', aide.core.fields.OrderedJson(default=list)),
                ('variables', aide.core.fields.OrderedJson(default=dict)),
                ('updated_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['-updated_at'],
            },
        ),
        migrations.CreateModel(
            name='Hook',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('type', models.CharField(max_length=50)),
                ('config', aide.core.fields.OrderedJson(default=dict, editable=False)),
                ('secrets', aide.core.fields.OrderedJson(default=dict, editable=False)),
                ('point', models.CharField(choices=[('before_run', 'Before run'), ('after_run', 'After run'), ('before_model', 'Before model'), ('after_model', 'After model'), ('before_tool', 'Before tool'), ('after_tool', 'After tool')], max_length=20)),
                ('priority', models.IntegerField(default=0, help_text='The lowest goes first.')),
                ('guard', models.BooleanField(default=True, help_text='If it crashes, refuse. Otherwise it is passed over.')),
                ('everywhere', models.BooleanField(default=False, help_text='For every run, and not only agents that bind it.')),
                ('enabled', models.BooleanField(default=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Message',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('parent', models.UUIDField(null=True)),
                ('role', models.CharField(max_length=20)),
                ('text', models.TextField(blank=True)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='runs.conversation')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('holder', models.CharField(blank=True, editable=False, max_length=32)),
                ('lease_until', models.DateTimeField(editable=False, null=True)),
                ('attempts', models.PositiveSmallIntegerField(default=0, editable=False)),
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('target', models.CharField(max_length=100)),
                ('owner', models.CharField(max_length=250)),
                ('visitor', aide.core.fields.OrderedJson(null=True)),
                ('input', aide.core.fields.OrderedJson(default=dict)),
                ('history', aide.core.fields.OrderedJson(null=True)),
                ('status', models.CharField(choices=[('queued', 'queued'), ('running', 'running'), ('paused', 'paused'), ('succeeded', 'succeeded'), ('failed', 'failed'), ('cancelled', 'cancelled')], default='running', max_length=20)),
                ('text', models.TextField(blank=True)),
                ('speakers', aide.core.fields.OrderedJson(default=list)),
                ('outputs', aide.core.fields.OrderedJson(default=dict)),
                ('citations', aide.core.fields.OrderedJson(default=list)),
                ('error', aide.core.fields.OrderedJson(null=True)),
                ('input_tokens', models.BigIntegerField(default=0)),
                ('output_tokens', models.BigIntegerField(default=0)),
                ('costs', aide.core.fields.OrderedJson(default=dict)),
                ('signal', models.CharField(blank=True, max_length=10)),
                ('trigger', models.CharField(blank=True, max_length=64)),
                ('parent', models.UUIDField(null=True)),
                ('agent', models.CharField(blank=True, max_length=100)),
                ('token', models.CharField(blank=True, max_length=200)),
                ('traceparent', models.CharField(blank=True, max_length=55)),
                ('unexported', models.BooleanField(default=False)),
                ('unanswered', models.BooleanField(default=False)),
                ('sealed', models.TextField(blank=True)),
                ('started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(null=True)),
                ('conversation', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='runs.conversation')),
                ('snapshot', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, to='core.snapshot')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Pause',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('path', models.TextField()),
                ('kind', models.CharField(max_length=20)),
                ('prompt', models.TextField()),
                ('schema', aide.core.fields.OrderedJson()),
                ('assignee', models.CharField(max_length=250)),
                ('token', models.CharField(max_length=64)),
                ('values', aide.core.fields.OrderedJson(null=True)),
                ('deadline', models.DateTimeField(null=True)),
                ('expired', models.BooleanField(default=False)),
                ('unannounced', models.BooleanField(default=False)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pauses', to='runs.run')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Feedback',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('rating', models.CharField(choices=[('up', 'Helpful'), ('down', 'Not helpful')], max_length=4)),
                ('comment', models.TextField(blank=True)),
                ('at', models.DateTimeField(auto_now=True, db_index=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='feedback', to='runs.run')),
            ],
            options={
                'verbose_name_plural': 'feedback',
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Attachment',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('owner', models.CharField(max_length=250)),
                ('name', models.CharField(max_length=250)),
                ('image', models.CharField(blank=True, max_length=20)),
                ('used', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('text', models.TextField(blank=True)),
                ('size', models.BigIntegerField(default=0)),
                ('space', models.UUIDField(db_index=True, null=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('conversation', models.ForeignKey(db_constraint=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='runs.conversation')),
                ('run', models.ForeignKey(db_constraint=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='runs.run')),
            ],
        ),
        migrations.CreateModel(
            name='RunTotal',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('day', models.DateField(db_index=True)),
                ('target', models.CharField(max_length=100)),
                ('status', models.CharField(max_length=20)),
                ('within', models.FloatField()),
                ('count', models.BigIntegerField()),
                ('seconds', models.FloatField()),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Span',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, editable=False, primary_key=True, serialize=False)),
                ('parent', models.UUIDField(null=True)),
                ('path', models.TextField()),
                ('kind', models.CharField(max_length=20)),
                ('name', models.TextField()),
                ('status', models.CharField(choices=[('queued', 'queued'), ('running', 'running'), ('paused', 'paused'), ('succeeded', 'succeeded'), ('failed', 'failed'), ('cancelled', 'cancelled')], default='running', max_length=20)),
                ('input', aide.core.fields.OrderedJson(null=True)),
                ('output', aide.core.fields.OrderedJson(null=True)),
                ('error', aide.core.fields.OrderedJson(null=True)),
                ('sealed', models.TextField(blank=True)),
                ('started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(null=True)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='spans', to='runs.run')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Handoff',
            fields=[
                ('conversation', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='handoff', serialize=False, to='runs.conversation')),
                ('reason', models.TextField()),
                ('attendant', models.CharField(blank=True, max_length=250)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('group', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.group')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['owner', 'target', 'updated_at'], name='runs_conver_owner_5acaf5_idx'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['updated_at'], name='runs_conver_updated_beb312_idx'),
        ),
        migrations.AddConstraint(
            model_name='hook',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='runs_hook_key'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('lease_until__isnull', False)), fields=['lease_until'], name='runs_live'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('sealed__gt', '')), fields=['ended_at'], name='runs_sealed'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['owner', 'id'], name='runs_run_owner_40b462_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['target', 'id'], name='runs_run_target_355cea_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['status', 'id'], name='runs_run_status_f1c5f5_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('unexported', True)), fields=['id'], name='runs_unexported'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('unanswered', True)), fields=['id'], name='runs_unanswered'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('parent__isnull', False)), fields=['parent'], name='runs_tasks'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('ended_at', None), ('parent__isnull', False)), fields=['id'], name='runs_open_tasks'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('trigger', ''), _negated=True), fields=('trigger',), name='runs_once'),
        ),
        migrations.AddIndex(
            model_name='pause',
            index=models.Index(condition=models.Q(('values__isnull', True)), fields=['assignee'], name='runs_open_pauses'),
        ),
        migrations.AddIndex(
            model_name='attachment',
            index=models.Index(fields=['owner'], name='runs_attach_owner_092f8e_idx'),
        ),
    ]
