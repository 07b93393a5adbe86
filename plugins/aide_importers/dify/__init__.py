"""Dify's exported apps."""

import re

from aide.sdk import Failure, Imported, Importer, ImportHost, Json, as_key
from aide_importers.dify.graph import Conversion
from aide_importers.dify.text import constant, literal

FEATURES = ["opening_statement", "suggested_questions", "file_upload", "sensitive_word_avoidance"]
FEATURES += ["speech_to_text", "text_to_speech"]


class Dify(Importer):
    name, label = "dify", "A Dify app"

    async def convert(self, files: dict[str, bytes], options: dict[str, str], host: ImportHost) -> Imported:
        name, data = next(iter(files.items()), ("", b""))
        root = host.load(data) if len(files) == 1 else None
        if not (
            isinstance(root, dict) and isinstance(root.get("app"), dict) and root.keys() & {"workflow", "model_config"}
        ):
            raise Failure("Give one app that Dify exported, with a `workflow` or a `model_config`.")
        key = as_key(options.get("prefix", "") + name.rpartition("/")[2].rsplit(".", 1)[0])[:56]
        conversion = Conversion(host, key)
        about = {
            "name": str(root["app"].get("name") or "")[:200],
            "description": str(root["app"].get("description") or "")[:1000],
        }
        if "workflow" in root:
            kind, settings = "workflow", root["workflow"].get("features") or {}
            made = await conversion.workflow(root["workflow"], chat=root["app"].get("mode") == "advanced-chat")
        else:
            kind, settings = "agent", root["model_config"]
            made = _agent(conversion, settings)
        for feature in FEATURES:
            if (value := settings.get(feature)) and (not isinstance(value, dict) or value.get("enabled")):
                conversion.notes.append(f"app: its {feature.replace('_', ' ')} setting was left out.")
        form = {_variable(name): row for name, row in _form(settings).items()}
        asked = {name: row.get("label") or row["variable"] for name, row in form.items() if row.get("required")}
        if optional := sorted(form.keys() - asked):
            conversion.notes.append(f"app: the chat page does not ask for its optional inputs: {', '.join(optional)}.")
        bundle = {
            "knowledge": conversion.bases,
            f"{kind}s": {key: about | made},
            "apps": {key: about | {"target": f"{kind}/{key}"} | ({"inputs": asked} if asked else {})},
        }
        return Imported({section: objects for section, objects in bundle.items() if objects}, conversion.notes)


def _form(config: Json) -> dict[str, Json]:
    return {row["variable"]: row for each in config.get("user_input_form") or () for row in each.values()}


def _variable(name: str) -> str:
    return f"{name}_" if name in ("user", "today") else name  # templates have their own meaning for these


def _agent(conversion: Conversion, config: Json) -> Json:
    turns = (
        (config.get("chat_prompt_config") or {}).get("prompt") or [] if config.get("prompt_type") == "advanced" else []
    )
    parts = re.split(r"\{\{([A-Za-z_]\w*)\}\}", config.get("pre_prompt") or "\n\n".join(turn["text"] for turn in turns))
    datasets = ((config.get("dataset_configs") or {}).get("datasets") or {}).get("datasets") or []
    for tool in (config.get("agent_mode") or {}).get("tools") or []:
        conversion.notes.append(f"agent: the tool {tool.get('tool_name')} was left out. Add it as a tool of your own.")
    usual = {name: f" or {constant(row['default'])}" for name, row in _form(config).items() if row.get("default")}
    parts[1::2] = [f"{{{{ {_variable(name)}{usual.get(name, '')} }}}}" for name in parts[1::2]]
    return {
        "prompt": "".join(part if i % 2 else literal(part) for i, part in enumerate(parts)),
        "knowledge": conversion.knowledge("agent", [each["dataset"]["id"] for each in datasets]),
        **conversion.model("agent", config.get("model") or {}, sampling=True),
    }
