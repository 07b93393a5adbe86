import aide.agents.models
import aide.core.fields
import aide.core.models.tenants
import aide.core.schemas
import aide.core.templates
import aide.llm.models
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('core', '0001_initial'),
        ('governance', '0001_initial'),
        ('knowledge', '0001_initial'),
        ('llm', '0001_initial'),
        ('runs', '0001_initial'),
        ('tools', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Intent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('description', models.CharField(blank=True, help_text='What such requests are about.', max_length=500)),
                ('keywords', aide.core.fields.KeysField(blank=True, default=list, help_text='Words that point to it.')),
                ('patterns', aide.core.fields.KeysField(blank=True, default=list, help_text='Regular expressions that point to it.', validators=[aide.agents.models.valid_patterns])),
                ('examples', aide.core.fields.KeysField(blank=True, default=list, help_text='Requests of this kind, as people write them.')),
                ('agents', aide.core.fields.KeysField(blank=True, default=list, help_text='Who answers, the first preferred.', validators=[aide.agents.models.existing_agents])),
                ('urgent', models.BooleanField(default=False)),
                ('escalate', models.BooleanField(default=False, help_text='Hand it to people at once.')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Memory',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid7, primary_key=True, serialize=False)),
                ('owner', models.CharField(max_length=250)),
                ('source', models.UUIDField(db_index=True)),
                ('kind', models.CharField(choices=[('summary', 'summary'), ('episode', 'episode'), ('fact', 'fact')], max_length=10)),
                ('text', models.TextField()),
                ('terms', models.BinaryField(default=b'')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='runs.conversation')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Prompt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('description', models.CharField(blank=True, help_text='When it matters, for a model that picks.', max_length=500)),
                ('body', models.TextField(help_text='Jinja, with {% block name %} where a child may differ.', validators=[aide.core.templates.valid_template])),
                ('parent', models.ForeignKey(blank=True, help_text="If set, this one only replaces the parent's blocks.", null=True, on_delete=django.db.models.deletion.PROTECT, to='agents.prompt')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
            ],
            options={
                'verbose_name': 'prompt template',
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Skill',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('description', models.TextField(help_text='All that the model knows of it until it is loaded.', max_length=1024)),
                ('keywords', aide.core.fields.KeysField(blank=True, default=list, help_text='A message with one of these, or its key, loads it at once.')),
                ('body', models.TextField(max_length=200000, verbose_name='instructions')),
                ('files', models.JSONField(blank=True, default=dict, help_text='References and scripts, by path.', validators=[aide.agents.models.valid_files])),
                ('category', models.CharField(blank=True, max_length=100)),
                ('folder', models.CharField(blank=True, editable=False, max_length=255)),
                ('problem', models.TextField(blank=True, editable=False)),
                ('approved', models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='core.snapshot')),
                ('knowledge', models.ManyToManyField(blank=True, related_name='skills', to='knowledge.knowledge')),
                ('roles', models.ManyToManyField(blank=True, help_text='And everybody with these.', related_name='skills', to='core.role')),
                ('submitted', models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='core.snapshot')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('tools', models.ManyToManyField(blank=True, related_name='skills', to='tools.tool')),
                ('users', models.ManyToManyField(blank=True, help_text='Who has it, once it is approved.', related_name='skills', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Agent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='Its key: what bundles, addresses and the API call it. It cannot change.', max_length=64, validators=[django.core.validators.RegexValidator('\\A\\w[\\w.-]*\\Z', "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")], verbose_name='identifier')),
                ('name', models.CharField(blank=True, max_length=200)),
                ('prompt', models.TextField(blank=True, help_text="A Jinja template. It can use today, user and the request's inputs.", validators=[aide.core.templates.valid_template])),
                ('top_k', models.PositiveSmallIntegerField(default=5, help_text='How many passages the model is given.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(50)], verbose_name='passages')),
                ('search_mode', models.CharField(blank=True, choices=aide.agents.models.engines, help_text="Leave empty for each base's own engine.", max_length=50)),
                ('filters', aide.core.fields.PairsField(blank=True, default=dict, help_text='Metadata that documents must have, such as team: {{ user.department }}.')),
                ('threshold', models.FloatField(blank=True, help_text='Passages that score less are left out.', null=True)),
                ('neighbours', models.PositiveSmallIntegerField(default=0, help_text='How many passages on each side to add to each.', validators=[django.core.validators.MaxValueValidator(5)])),
                ('rewrite', models.BooleanField(default=True, help_text='Have the model complete a follow-up question for searching.')),
                ('history', models.PositiveSmallIntegerField(default=10, help_text='How many earlier turns the model is given.', validators=[django.core.validators.MaxValueValidator(1000)])),
                ('temperature', models.FloatField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(2)])),
                ('max_tokens', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('strategy', models.CharField(choices=aide.agents.models.strategies, default='standard', help_text='standard works alone, or calls its sub-agents as tools; the others lead them as a team. Its own settings appear here once it is saved.', max_length=50)),
                ('description', models.CharField(blank=True, help_text='Tells other agents when to ask it.', max_length=1000)),
                ('pick_prompts', models.BooleanField(default=False, help_text='Let the model pick those that matter for a request.')),
                ('output_schema', aide.core.fields.OrderedJson(blank=True, help_text='A JSON Schema for answers.', null=True, validators=[aide.core.schemas.valid_schema])),
                ('knowledge_as_tool', models.BooleanField(default=False, help_text='Search only when the model asks to.')),
                ('agents', aide.core.fields.KeysField(blank=True, default=list, help_text='The keys of those it leads, in order.', validators=[aide.agents.models.existing_agents], verbose_name='sub-agents')),
                ('capabilities', aide.core.fields.KeysField(blank=True, default=list, help_text='What it can claim in a marketplace.')),
                ('options', aide.core.fields.OrderedJson(blank=True, default=dict)),
                ('memory', models.CharField(choices=[('window', 'Only the latest turns'), ('conversation', 'And a summary of the rest'), ('user', 'And what it learned of the user elsewhere')], default='window', max_length=20)),
                ('files', models.BooleanField(default=False, help_text='Give it and its sub-agents tools to keep and write files.')),
                ('installed_skills', models.BooleanField(default=False, help_text='Also use those that the user has from the market.')),
                ('tool_choice', models.CharField(default='auto', help_text='auto, none, or a tool to call first.', max_length=64)),
                ('max_tools', models.PositiveSmallIntegerField(default=20, help_text='Of more, the most relevant are offered.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)])),
                ('max_steps', models.PositiveSmallIntegerField(default=10, help_text='Rounds of tool calls.', validators=[django.core.validators.MinValueValidator(1)])),
                ('max_seconds', models.FloatField(default=900, help_text='Not counting pauses.', validators=[django.core.validators.MinValueValidator(0.1)])),
                ('max_cost', models.DecimalField(blank=True, decimal_places=6, max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('context_tokens', models.PositiveIntegerField(default=32000, help_text='About how much the model is sent at most.', validators=[django.core.validators.MinValueValidator(100)])),
                ('category', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.category')),
                ('connectors', models.ManyToManyField(blank=True, help_text="Other systems' search, asked as well.", related_name='agents', to='knowledge.connector')),
                ('hooks', models.ManyToManyField(blank=True, related_name='agents', to='runs.hook')),
                ('knowledge', models.ManyToManyField(blank=True, help_text='Searched for every question.', related_name='agents', to='knowledge.knowledge')),
                ('mcp', models.ManyToManyField(blank=True, related_name='agents', to='tools.server', verbose_name='MCP servers')),
                ('model', aide.llm.models.ModelKey(blank=True, help_text='Leave empty for the default chat model.', limit_choices_to={'kind': 'chat'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('rerank_model', aide.llm.models.ModelKey(blank=True, help_text="Leave empty for the knowledge base's own, if it has one.", limit_choices_to={'kind': 'rerank'}, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='llm.model')),
                ('sensitive_policy', models.ForeignKey(blank=True, help_text='Covers its team too.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='governance.policy')),
                ('tenant', aide.core.models.tenants.TenantKey(db_constraint=False, db_index=False, editable=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.tenant')),
                ('tools', models.ManyToManyField(blank=True, related_name='agents', to='tools.tool')),
                ('intents', models.ManyToManyField(blank=True, help_text='For the strategy intent.', related_name='+', to='agents.intent')),
                ('prompts', models.ManyToManyField(blank=True, help_text='Added after its own prompt.', related_name='agents', to='agents.prompt')),
                ('skills', models.ManyToManyField(blank=True, related_name='agents', to='agents.skill')),
            ],
            options={
                'ordering': ['key'],
                'abstract': False,
            },
        ),
        migrations.AddConstraint(
            model_name='intent',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='agents_intent_key'),
        ),
        migrations.AddIndex(
            model_name='memory',
            index=models.Index(fields=['owner', 'kind', 'id'], name='agents_memo_owner_6edc6a_idx'),
        ),
        migrations.AddConstraint(
            model_name='prompt',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='agents_prompt_key'),
        ),
        migrations.AddConstraint(
            model_name='skill',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='agents_skill_key'),
        ),
        migrations.AddConstraint(
            model_name='agent',
            constraint=models.UniqueConstraint(fields=('tenant', 'key'), name='agents_agent_key'),
        ),
    ]
