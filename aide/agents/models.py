from itertools import chain
from typing import Any
from uuid import uuid7

import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from aide import registry
from aide.core.fields import KeysField, OrderedJson, PairsField
from aide.core.models import Definition, Role, Snapshot, TenantModel, User, category_field
from aide.core.models.plugged import named_by, setting_errors
from aide.core.schemas import valid_schema
from aide.core.templates import valid_template
from aide.llm.models import model_field
from aide.runs.models import Conversation
from aide.sdk import Failure, matches


def strategies() -> list[tuple[str, str]]:
    return registry.strategies.choices()


def engines() -> list[tuple[str, str]]:
    return registry.engines.choices()


class Prompt(Definition):
    KIND, SECTION, GUARD = "prompt", "prompts", "agent"
    FIELDS = FROZEN = ("description", "parent", "body")

    description = models.CharField(max_length=500, blank=True, help_text="When it matters, for a model that picks.")
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, help_text="If set, this one only replaces the parent's blocks."
    )
    body = models.TextField(
        validators=[valid_template], help_text="Jinja, with {% block name %} where a child may differ."
    )

    class Meta(Definition.Meta):
        verbose_name = "prompt template"

    def ancestors(self) -> list[Prompt]:
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def clean(self) -> None:
        super().clean()
        if self in (line := self.ancestors()) or len(line) > 10:
            raise ValidationError({"parent": "A template cannot inherit from itself, or through more than ten."})


def valid_files(files: Any) -> None:
    if not isinstance(files, dict) or not all(isinstance(text, str) for text in files.values()):
        raise ValidationError("Give each file's path and text.")


class Skill(Definition):
    KIND, SECTION, GUARD = "skill", "skills", "skill"
    FROZEN = ("description", "keywords", "body", "files", "tools", "knowledge")
    FIELDS = (*FROZEN, "category", "users", "roles")

    description = models.TextField(max_length=1024, help_text="All that the model knows of it until it is loaded.")
    keywords = KeysField(help_text="A message with one of these, or its key, loads it at once.")
    body = models.TextField("instructions", max_length=200_000)
    files = models.JSONField(
        default=dict, blank=True, validators=[valid_files], help_text="References and scripts, by path."
    )
    tools = models.ManyToManyField("tools.Tool", blank=True, related_name="skills")
    knowledge = models.ManyToManyField("knowledge.Knowledge", blank=True, related_name="skills")
    category = models.CharField(max_length=100, blank=True)
    users = models.ManyToManyField(
        User, blank=True, related_name="skills", help_text="Who has it, once it is approved."
    )
    roles = models.ManyToManyField(Role, blank=True, related_name="skills", help_text="And everybody with these.")
    submitted = models.ForeignKey(Snapshot, models.DO_NOTHING, null=True, editable=False, related_name="+")
    approved = models.ForeignKey(Snapshot, models.DO_NOTHING, null=True, editable=False, related_name="+")
    # The folder that it reloads from, and what is wrong there.
    folder = models.CharField(max_length=255, blank=True, editable=False)
    problem = models.TextField(blank=True, editable=False)

    def clean(self) -> None:
        super().clean()
        self.files = self.files or {}


def existing_agents(keys: list[str]) -> None:
    if missing := set(keys) - set(Agent.objects.filter(key__in=keys).values_list("key", flat=True)):
        raise ValidationError(f"Nothing has the key '{min(missing)}'.")


def valid_patterns(patterns: list[str]) -> None:
    try:
        for pattern in patterns:
            matches(pattern, "")
    except Failure as failure:
        raise ValidationError(failure.message) from None


class Intent(Definition):
    KIND, SECTION, GUARD = "intent", "intents", "agent"
    FIELDS = FROZEN = ("description", "keywords", "patterns", "examples", "agents", "urgent", "escalate")

    description = models.CharField(max_length=500, blank=True, help_text="What such requests are about.")
    keywords = KeysField(help_text="Words that point to it.")
    patterns = KeysField(validators=[valid_patterns], help_text="Regular expressions that point to it.")
    examples = KeysField(help_text="Requests of this kind, as people write them.")
    agents = KeysField(validators=[existing_agents], help_text="Who answers, the first preferred.")
    urgent = models.BooleanField(default=False)
    escalate = models.BooleanField(default=False, help_text="Hand it to people at once.")

    def references(self) -> list[Definition]:
        return list(map(Agent.named, self.agents))


class Agent(Definition):
    KIND, SECTION, GUARD = "agent", "agents", "agent"
    MAIN = ("description", "prompt", "model", "knowledge", "tools")
    GROUPS = {
        "Team": ("strategy", "agents", "intents", "capabilities", "options"),
        "More abilities": ("memory", "files", "mcp", "skills", "installed_skills", "hooks", "tool_choice", "max_tools"),
        "Prompt and answer": (
            "prompts",
            "pick_prompts",
            "history",
            "temperature",
            "max_tokens",
            "output_schema",
        ),
        "Search": (
            "connectors",
            "knowledge_as_tool",
            "top_k",
            "search_mode",
            "filters",
            "threshold",
            "neighbours",
            "rerank_model",
            "rewrite",
        ),
        "Limits": ("sensitive_policy", "max_steps", "max_seconds", "max_cost", "context_tokens"),
    }
    FROZEN = (*MAIN, *chain(*GROUPS.values()))
    FIELDS = ("name", "category", *FROZEN)
    MEMORIES = [
        ("window", "Only the latest turns"),
        ("conversation", "And a summary of the rest"),
        ("user", "And what it learned of the user elsewhere"),
    ]

    name = models.CharField(max_length=200, blank=True)
    category = category_field()
    prompt = models.TextField(
        blank=True,
        validators=[valid_template],
        help_text="A Jinja template. It can use today, user and the request's inputs.",
    )
    model = model_field("chat", "Leave empty for the default chat model.")
    knowledge = models.ManyToManyField(
        "knowledge.Knowledge", blank=True, related_name="agents", help_text="Searched for every question."
    )
    top_k = models.PositiveSmallIntegerField(
        "passages",
        default=5,
        validators=[MinValueValidator(1), MaxValueValidator(50)],
        help_text="How many passages the model is given.",
    )
    connectors = models.ManyToManyField(
        "knowledge.Connector", blank=True, related_name="agents", help_text="Other systems' search, asked as well."
    )
    search_mode = models.CharField(
        max_length=50, blank=True, choices=engines, help_text="Leave empty for each base's own engine."
    )
    filters = PairsField(help_text="Metadata that documents must have, such as team: {{ user.department }}.")
    threshold = models.FloatField(null=True, blank=True, help_text="Passages that score less are left out.")
    neighbours = models.PositiveSmallIntegerField(
        default=0, validators=[MaxValueValidator(5)], help_text="How many passages on each side to add to each."
    )
    rerank_model = model_field("rerank", "Leave empty for the knowledge base's own, if it has one.")
    rewrite = models.BooleanField(default=True, help_text="Have the model complete a follow-up question for searching.")
    history = models.PositiveSmallIntegerField(
        default=10, validators=[MaxValueValidator(1000)], help_text="How many earlier turns the model is given."
    )
    temperature = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(2)])
    max_tokens = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    strategy = models.CharField(
        max_length=50,
        default="standard",
        choices=strategies,
        help_text="standard works alone, or calls its sub-agents as tools; the others lead them as a team. "
        "Its own settings appear here once it is saved.",
    )
    description = models.CharField(max_length=1000, blank=True, help_text="Tells other agents when to ask it.")
    prompts = models.ManyToManyField(Prompt, blank=True, related_name="agents", help_text="Added after its own prompt.")
    pick_prompts = models.BooleanField(default=False, help_text="Let the model pick those that matter for a request.")
    output_schema = OrderedJson(
        null=True, blank=True, validators=[valid_schema], help_text="A JSON Schema for answers."
    )
    knowledge_as_tool = models.BooleanField(default=False, help_text="Search only when the model asks to.")
    tools = models.ManyToManyField("tools.Tool", blank=True, related_name="agents")
    mcp = models.ManyToManyField("tools.Server", blank=True, related_name="agents", verbose_name="MCP servers")
    agents = KeysField("sub-agents", validators=[existing_agents], help_text="The keys of those it leads, in order.")
    intents = models.ManyToManyField(Intent, blank=True, related_name="+", help_text="For the strategy intent.")
    capabilities = KeysField(help_text="What it can claim in a marketplace.")
    options = OrderedJson(default=dict, blank=True)
    memory = models.CharField(max_length=20, default="window", choices=MEMORIES)
    files = models.BooleanField(default=False, help_text="Give it and its sub-agents tools to keep and write files.")
    skills = models.ManyToManyField(Skill, blank=True, related_name="agents")
    installed_skills = models.BooleanField(default=False, help_text="Also use those that the user has from the market.")
    sensitive_policy = models.ForeignKey(
        "governance.Policy", models.PROTECT, null=True, blank=True, related_name="+", help_text="Covers its team too."
    )
    hooks = models.ManyToManyField("runs.Hook", blank=True, related_name="agents")
    tool_choice = models.CharField(max_length=64, default="auto", help_text="auto, none, or a tool to call first.")
    max_tools = models.PositiveSmallIntegerField(
        default=20,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
        help_text="Of more, the most relevant are offered.",
    )
    max_steps = models.PositiveSmallIntegerField(
        default=10, validators=[MinValueValidator(1)], help_text="Rounds of tool calls."
    )
    max_seconds = models.FloatField(default=900, validators=[MinValueValidator(0.1)], help_text="Not counting pauses.")
    max_cost = models.DecimalField(
        max_digits=15, decimal_places=6, null=True, blank=True, validators=[MinValueValidator(0)]
    )
    context_tokens = models.PositiveIntegerField(
        default=32_000, validators=[MinValueValidator(100)], help_text="About how much the model is sent at most."
    )

    def clean(self) -> None:
        super().clean()
        if (strategy := registry.strategies.all().get(self.strategy)) is None:
            return
        left_over = Agent.objects.filter(pk=self.pk).exclude(strategy=self.strategy).values_list("options", flat=True)
        try:
            given = strategy.Config.model_validate({} if self.options in left_over else self.options or {})
            self.options = given.model_dump(mode="json", exclude_defaults=True)
            list(map(Definition.find, named_by(strategy.Config, self.options)))
        except pydantic.ValidationError as error:
            problems = setting_errors(strategy.Config, error).items()
            raise ValidationError([f"options.{name}: {message}" for name, message in problems]) from None
        except Failure as failure:
            raise ValidationError(f"options: {failure.message}") from None

    def references(self) -> list[Definition]:
        strategy = registry.strategies.all().get(self.strategy)
        named = map(Definition.find, named_by(strategy.Config, self.options) if strategy else ())
        return [*super().references(), *map(Agent.named, self.agents), *(n for n in named if n.FROZEN is not None)]

    def saved(self) -> None:
        if self.tool_choice not in ("auto", "none") and not self.tools.filter(key=self.tool_choice).exists():
            raise Failure("tool_choice: Give auto, none, or the key of one of its tools.", status=422)
        super().saved()


class Memory(TenantModel):
    """Something learned from an answered turn. It goes with that turn's conversation."""

    id = models.UUIDField(primary_key=True, default=uuid7)
    owner = models.CharField(max_length=250)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    # The turn's answer.
    source = models.UUIDField(db_index=True)
    kind = models.CharField(max_length=10, choices=[(kind, kind) for kind in ("summary", "episode", "fact")])
    text = models.TextField()
    terms = models.BinaryField(default=b"")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["owner", "kind", "id"])]
