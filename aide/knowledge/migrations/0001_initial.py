import aide.core.fields
import aide.core.models.scheduled
import aide.core.models.tenants
import aide.core.secrets
import aide.knowledge.models.bases
import aide.knowledge.models.content
import aide.llm.models
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('core', '0001_initial'),
        ('llm', '0001_initial'),
        ('runs', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Dataset',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('min_size', models.PositiveSmallIntegerField(default=100, help_text='A shorter passage takes in text around it, within its section.')),
                ('max_size', models.PositiveSmallIntegerField(default=1000, help_text='In characters. Reprocess documents to cut them again.', validators=[django.core.validators.MinValueValidator(50), django.core.validators.MaxValueValidator(20000)])),
                ('overlap', models.PositiveSmallIntegerField(default=100)),
                ('questions', models.PositiveSmallIntegerField(default=0, help_text='How many questions the default chat model writes for each new passage.', validators=[django.core.validators.MaxValueValidator(10)])),
                ('embedding_model', aide.llm.models.ModelKey(blank=True, help_text="Leave empty for the knowledge base's.", limit_choices_to={'kind': 'embedding'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Index',
            fields=[
                ('dataset', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='index', serialize=False, to='knowledge.dataset')),
                ('generation', models.BigIntegerField(default=0)),
                ('removals', models.BigIntegerField(default=0)),
                ('space', models.CharField(blank=True, max_length=16)),
                ('model', models.JSONField(null=True)),
                ('incomplete', models.BooleanField(default=False)),
                ('retry_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('added', models.BigIntegerField(default=0)),
                ('graphed', models.CharField(blank=True, max_length=16)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Document',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=500)),
                ('version', models.TextField(blank=True, editable=False)),
                ('file', models.CharField(blank=True, editable=False, max_length=100)),
                ('size', models.BigIntegerField(default=0, editable=False)),
                ('suffix', models.CharField(blank=True, editable=False, max_length=20)),
                ('digest', models.CharField(editable=False, max_length=64)),
                ('old_file', models.CharField(blank=True, editable=False, max_length=100)),
                ('old_suffix', models.CharField(blank=True, editable=False, max_length=20)),
                ('readers', models.TextField(blank=True, editable=False)),
                ('metadata', aide.core.fields.PairsField(blank=True, default=dict, help_text='For search filters.')),
                ('enabled', models.BooleanField(default=True)),
                ('valid_from', models.DateField(blank=True, null=True)),
                ('valid_until', models.DateField(blank=True, help_text='The last day on which it is found, in UTC.', null=True)),
                ('limited', models.GeneratedField(db_persist=True, expression=models.Q(models.Q(('readers', ''), _negated=True), ('enabled', False), ('valid_from__isnull', False), ('valid_until__isnull', False), _connector='OR'), output_field=models.BooleanField())),
                ('status', models.CharField(choices=[('queued', 'queued'), ('processing', 'processing'), ('ready', 'ready'), ('failed', 'failed')], default='queued', max_length=20)),
                ('progress', models.FloatField(default=0)),
                ('parser', models.CharField(blank=True, max_length=50)),
                ('score', models.FloatField(null=True)),
                ('warnings', models.JSONField(default=list)),
                ('error', models.TextField(blank=True)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('text', models.TextField(blank=True)),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='documents', to='knowledge.dataset')),
                ('parent', models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='lines', to='knowledge.document')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Chunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('generation', models.BigIntegerField()),
                ('position', models.PositiveIntegerField()),
                ('start', models.PositiveIntegerField()),
                ('end', models.PositiveIntegerField()),
                ('type', models.CharField(choices=[('text', 'text'), ('heading', 'heading'), ('table', 'table'), ('qa', 'qa')], max_length=10)),
                ('heading', models.TextField(blank=True)),
                ('page', models.PositiveIntegerField(null=True)),
                ('enabled', models.BooleanField(default=True)),
                ('text', models.TextField(max_length=50000)),
                ('questions', models.TextField(blank=True, help_text='One a line. Each is a further way to find it.', max_length=10000)),
                ('original', models.TextField(blank=True, editable=False)),
                ('terms', models.BinaryField()),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('document', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='knowledge.document')),
                ('index', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='knowledge.index')),
            ],
            options={
                'verbose_name': 'passage',
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Extraction',
            fields=[
                ('id', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('found', aide.core.fields.OrderedJson()),
                ('document', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='knowledge.document')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Glossary',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('terms', models.TextField(help_text='A line for each term: the term, then its synonyms, with commas between.', max_length=1000000)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name_plural': 'glossaries',
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Edition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('terms', models.TextField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('glossary', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='editions', to='knowledge.glossary')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Knowledge',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('name', models.CharField(blank=True, max_length=200)),
                ('description', models.TextField(blank=True)),
                ('engine', models.CharField(choices=aide.knowledge.models.bases.engines, default='hybrid', help_text='hybrid searches by words and by meaning; mixed also follows the graph.', max_length=50)),
                ('translate', models.BooleanField(default=False, help_text='Also search for the question in Chinese or English, by the default chat model.')),
                ('server_url', models.CharField(blank=True, help_text='Unrestricted documents are sent there.', max_length=500, validators=[django.core.validators.RegexValidator('\\Ahttps?://[^\\s/@?#]+(/[^\\s?#]*)?\\Z', 'Give an http or https address, with no key in it.')], verbose_name='LightRAG URL')),
                ('server_key', aide.core.secrets.SecretField(blank=True, verbose_name='LightRAG key')),
                ('category', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.category')),
                ('embedding_model', aide.llm.models.ModelKey(blank=True, help_text='Leave empty for the default. With none, search is by keyword.', limit_choices_to={'kind': 'embedding'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('graph_model', aide.llm.models.ModelKey(blank=True, help_text='Extracts entities and relations from every passage. Its Graph page has the cost.', limit_choices_to={'kind': 'chat'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('rerank_model', aide.llm.models.ModelKey(blank=True, help_text='Scores the best passages again.', limit_choices_to={'kind': 'rerank'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name': 'knowledge base',
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='glossary',
            name='knowledge',
            field=models.ManyToManyField(blank=True, help_text='Leave empty for all.', related_name='+', to='knowledge.knowledge'),
        ),
        migrations.AddField(
            model_name='document',
            name='knowledge',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='documents', to='knowledge.knowledge'),
        ),
        migrations.AddField(
            model_name='dataset',
            name='knowledge',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='datasets', to='knowledge.knowledge'),
        ),
        migrations.CreateModel(
            name='Alias',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('entity', models.BigIntegerField()),
                ('into', models.BigIntegerField(null=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('knowledge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='aliases', to='knowledge.knowledge')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Leftover',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('engine', models.CharField(max_length=50)),
                ('url', models.CharField(max_length=500)),
                ('key', aide.core.secrets.SecretField()),
                ('name', models.CharField(max_length=20)),
                ('since', models.DateTimeField(auto_now_add=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Proposal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('file', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='runs.attachment')),
                ('knowledge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='knowledge.knowledge')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name': 'proposed file',
            },
        ),
        migrations.CreateModel(
            name='Relation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('source', models.BigIntegerField(db_index=True)),
                ('target', models.BigIntegerField(db_index=True)),
                ('label', models.CharField(max_length=100)),
                ('chunk', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='knowledge.chunk')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Source',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('type', models.CharField(max_length=50)),
                ('config', aide.core.fields.OrderedJson(default=dict, editable=False)),
                ('secrets', aide.core.fields.OrderedJson(default=dict, editable=False)),
                ('schedule', models.CharField(blank=True, help_text='Cron, such as 0 3 * * * for every night.', max_length=100, validators=[aide.core.models.scheduled.valid_cron])),
                ('time_zone', models.CharField(default='UTC', max_length=64, validators=[aide.core.models.scheduled.valid_zone])),
                ('next_at', models.DateTimeField(editable=False, null=True)),
                ('everyone', models.BooleanField(default=False, help_text='Anybody who can use an app over it may read it.')),
                ('synced_at', models.DateTimeField(editable=False, null=True)),
                ('report', models.TextField(blank=True, editable=False)),
                ('dataset', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sources', to='knowledge.dataset')),
                ('groups', models.ManyToManyField(blank=True, help_text='Or only these groups.', related_name='sources', to='core.group')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='document',
            name='source',
            field=models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='documents', to='knowledge.source'),
        ),
        migrations.CreateModel(
            name='Connector',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('url', models.CharField(max_length=500, validators=[django.core.validators.RegexValidator('\\Ahttps?://[^\\s/@?#]+(/[^\\s?#]*)?\\Z', 'Give an http or https address, with no key in it.')], verbose_name='URL')),
                ('api_key', aide.core.secrets.SecretField(blank=True, help_text='Sent as a bearer token.', verbose_name='API key')),
                ('method', models.CharField(choices=[('POST', 'POST JSON'), ('GET', 'GET')], default='POST', max_length=4)),
                ('parameters', aide.core.fields.OrderedJson(blank=True, default=dict, help_text='Sent with each search, beside the query.')),
                ('query_field', models.CharField(default='query', max_length=100)),
                ('results_field', models.CharField(blank=True, default='results', help_text='The path of the list in its answer, such as hits.hits.', max_length=100)),
                ('text_field', models.CharField(default='text', help_text='The path within each result.', max_length=100)),
                ('title_field', models.CharField(default='title', max_length=100)),
                ('rewrite', models.TextField(blank=True, help_text='If set, how the default chat model should reword the query.')),
                ('rerank_model', aide.llm.models.ModelKey(blank=True, help_text='Scores its results again.', limit_choices_to={'kind': 'rerank'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('tenant', 'key'), name='knowledge_connector_key')],
            },
        ),
        migrations.CreateModel(
            name='Progress',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('task', models.CharField(choices=[('link', 'link'), ('extract', 'extract'), ('send', 'send')], max_length=10)),
                ('settings', models.CharField(blank=True, max_length=64)),
                ('generation', models.BigIntegerField(default=0)),
                ('problem', models.TextField(blank=True)),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('index', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='progress', to='knowledge.index')),
            ],
        ),
        migrations.CreateModel(
            name='Mention',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('entity', models.BigIntegerField()),
                ('name', models.CharField(max_length=100)),
                ('about', models.BooleanField(default=False)),
                ('chunk', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='mentions', to='knowledge.chunk')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('borrowed', models.BooleanField(default=False)),
                ('index', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='knowledge.index')),
            ],
        ),
        migrations.CreateModel(
            name='Embedding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('generation', models.BigIntegerField()),
                ('slot', models.PositiveSmallIntegerField()),
                ('space', models.CharField(max_length=16)),
                ('vector', aide.knowledge.models.content.VectorField()),
                ('chunk', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='embeddings', to='knowledge.chunk')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('index', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='embeddings', to='knowledge.index')),
            ],
        ),
        migrations.AddConstraint(
            model_name='knowledge',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='knowledge_knowledge_key'),
        ),
        migrations.AddConstraint(
            model_name='glossary',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='knowledge_glossary_key'),
        ),
        migrations.AddConstraint(
            model_name='dataset',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='knowledge_dataset_key'),
        ),
        migrations.AddConstraint(
            model_name='source',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='knowledge_source_key'),
        ),
        migrations.AddIndex(
            model_name='document',
            index=models.Index(condition=models.Q(('limited', True)), fields=['dataset'], name='knowledge_limited'),
        ),
        migrations.AddConstraint(
            model_name='document',
            constraint=models.UniqueConstraint(fields=('knowledge', 'name'), name='knowledge_document_name'),
        ),
        migrations.AddConstraint(
            model_name='progress',
            constraint=models.UniqueConstraint(fields=('index', 'task'), name='knowledge_progress_once'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(fields=['entity', 'index', 'about', 'chunk', 'borrowed'], name='knowledge_m_entity_27d4c3_idx'),
        ),
        migrations.AddConstraint(
            model_name='mention',
            constraint=models.UniqueConstraint(fields=('chunk', 'entity'), name='knowledge_mention_once'),
        ),
        migrations.AddIndex(
            model_name='embedding',
            index=models.Index(fields=['index', 'space', 'generation'], name='knowledge_e_index_i_7f118c_idx'),
        ),
        migrations.AddConstraint(
            model_name='embedding',
            constraint=models.UniqueConstraint(fields=('chunk', 'space', 'slot'), name='knowledge_embedding_once'),
        ),
        migrations.AddIndex(
            model_name='chunk',
            index=models.Index(fields=['index', 'generation'], name='knowledge_c_index_i_619796_idx'),
        ),
        migrations.AddIndex(
            model_name='chunk',
            index=models.Index(fields=['document', 'position'], name='knowledge_c_documen_8c8eba_idx'),
        ),
    ]
