import re
from pathlib import PurePosixPath

from aide.sdk import Failure, Imported, Importer, ImportHost, as_key, decode

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.S)
PROGRAMS = (".sh", ".bash", ".js", ".mjs", ".ts", ".rb", ".ps1", ".bat")


class Skills(Importer):
    name, label = "skill", "A skill: SKILL.md, or a folder or zip of one or more"

    async def convert(self, files: dict[str, bytes], options: dict[str, str], host: ImportHost) -> Imported:
        imported = Imported({"skills": {}})
        for path in (PurePosixPath(name) for name in files if PurePosixPath(name).name.lower() == "skill.md"):
            text = decode(files[str(path)]).replace("\r\n", "\n")
            head = host.load(match[1].encode()) if (match := FRONT_MATTER.match(text)) else None
            head = {str(name).lower(): value for name, value in head.items()} if isinstance(head, dict) else {}
            if not (match and head.get("name") and head.get("description")):
                raise Failure(f"{path} must start with `name` and `description` between lines of ---.")
            key, own = as_key(options.get("prefix", "") + str(head["name"])), {}
            for name in sorted(n for n in files.keys() - {str(path)} if PurePosixPath(n).is_relative_to(path.parent)):
                inside = str(PurePosixPath(name).relative_to(path.parent))
                try:
                    own[inside] = decode(files[name]).replace("\r\n", "\n").replace("\0", "")
                except Failure:
                    imported.notes.append(f"{key}: {inside} is not text, and was left out.")
                    continue
                foreign = name.endswith(PROGRAMS) and "it is not Python"
                if obstacle := await host.obstacle(own[inside]) if name.endswith(".py") else foreign:
                    imported.notes.append(f"{key}: {inside} cannot run: {obstacle}.")
            skill = {"description": str(head["description"]), "body": text[match.end() :].strip(), "files": own}
            if keywords := head.get("keywords"):
                skill["keywords"] = re.split(r"\s*[,，]\s*", keywords) if isinstance(keywords, str) else keywords
            imported.bundle["skills"][key] = skill
        if not imported.bundle["skills"]:
            raise Failure("There is no SKILL.md in it.")
        return imported
