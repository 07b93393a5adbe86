/** One control for one property of a JSON Schema. This is all that a node type's panel is made of. */

import { Children, type ComponentProps, useId, useRef, useState } from "react";
import { page, type Schema } from "./server";
import { t } from "./words";

interface Props {
  schema: Schema;
  label: string;
  value: unknown;
  variables: string[];
  onChange: (value: unknown) => void;
  id?: string;
}

/** Without its null, and as its first alternative. */
function plain(schema: Schema): Schema {
  return { ...schema.anyOf?.find((each) => each.type !== "null"), ...schema };
}

function Text({ id, label, schema, value, variables, onChange }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const text = String(value ?? "");
  function insert(variable: string): void {
    const bare = /condition/i.test(schema.description ?? "");
    const [start, end] = [box.current?.selectionStart ?? text.length, box.current?.selectionEnd ?? text.length];
    onChange(text.slice(0, start) + (bare ? variable : `{{ ${variable} }}`) + text.slice(end));
    box.current?.focus();
  }
  return (
    <div className="text">
      <textarea
        id={id}
        ref={box}
        aria-label={label}
        rows={schema.format === "long" ? 5 : 1}
        spellCheck={false}
        value={text}
        onChange={(event) => onChange(event.target.value)}
      />
      {variables.length > 0 && (
        <select
          aria-label={`${t("Insert a variable into")} ${label}`}
          value=""
          onChange={(event) => insert(event.target.value)}
        >
          <option value="">{"{ }"}</option>
          {variables.map((variable) => (
            <option key={variable}>{variable}</option>
          ))}
        </select>
      )}
    </div>
  );
}

/** Passes on what is typed only while it parses. */
export function JsonBox({ id, label, value, onChange }: Pick<Props, "id" | "label" | "value" | "onChange">) {
  const [typed, setTyped] = useState<{ text: string; valid: boolean } | null>(null);
  function take(text: string): void {
    try {
      if (text.trim()) onChange(JSON.parse(text));
      setTyped({ text, valid: true });
    } catch {
      setTyped({ text, valid: false });
    }
  }
  const text = typed?.text ?? (value === undefined || value === null ? "" : JSON.stringify(value, null, 1));
  return (
    <textarea
      id={id}
      aria-label={label}
      aria-invalid={typed?.valid === false}
      rows={2}
      placeholder="JSON"
      value={text}
      onChange={(event) => take(event.target.value)}
      onBlur={() => {
        if (typed && !typed.text.trim()) onChange(undefined);
        if (typed?.valid) setTyped(null);
      }}
    />
  );
}

/** Keeps what is typed while it has the focus, since the way to 0.05 or to a free name leads through other values. */
function Typed({ take, value, ...rest }: { take: (text: string) => boolean; value: string } & ComponentProps<"input">) {
  const [typed, setTyped] = useState<{ text: string; valid: boolean } | null>(null);
  return (
    <input
      {...rest}
      aria-invalid={typed?.valid === false}
      value={typed?.text ?? value}
      onChange={({ target }) => setTyped({ text: target.value, valid: take(target.value) })}
      onBlur={() => setTyped(null)}
    />
  );
}

function Rows({ label, schema, value, variables, onChange }: Props) {
  const rows = Object.entries((value ?? {}) as object);
  const each = {
    ...plain(typeof schema.additionalProperties === "object" ? schema.additionalProperties : { type: "string" }),
    description: schema.description,
  };
  const put = (i: number, row: [string, unknown][]) => onChange(Object.fromEntries(rows.toSpliced(i, 1, ...row)));
  // An object would move a name that is a number to its front, and the order of cases decides the branch.
  const taken = [...rows.map(([name]) => name), ...(/branch/.test(schema.description ?? "") ? ["else", "error"] : [])];
  const free = (name: string) => /\D/.test(name) && !taken.includes(name);
  let next = rows.length + 1;
  while (!free(`name${next}`)) next++;
  return (
    <div className="rows">
      {rows.map(([name, held], i) => (
        <div key={i}>
          <Typed
            aria-label={`${label} ${t("name")} ${i + 1}`}
            title={t("A name of its own, not only digits")}
            value={name}
            take={(text) => {
              const usable = text === name || free(text);
              if (usable) put(i, [[text, held]]);
              return usable;
            }}
          />
          <Control
            label={`${label} ${t("value")} ${i + 1}`}
            schema={each}
            value={held}
            variables={variables}
            onChange={(next) => put(i, [[name, next ?? ""]])}
          />
          <button type="button" aria-label={`${t("Remove")} ${name}`} onClick={() => put(i, [])}>
            ×
          </button>
        </div>
      ))}
      <button
        type="button"
        aria-label={`${t("Add to")} ${label}`}
        onClick={() => put(rows.length, [[`name${next}`, each.enum?.[0] ?? ""]])}
      >
        {t("Add")}
      </button>
    </div>
  );
}

function Control(props: Props) {
  const { id, label, schema, value, onChange } = props;
  const keys = schema.names?.flatMap((kind, _, all) =>
    (page.keys[kind] ?? []).map((key) => (all.length > 1 ? `${kind}/${key}` : key)),
  );
  const choices = keys ?? schema.enum;
  const kind = Array.isArray(value) ? "array" : typeof value;
  if (value !== undefined && value !== null && kind !== schema.type?.replace("integer", "number"))
    return <JsonBox {...props} />;
  if (choices && schema.type === "array") {
    const chosen = (value ?? []) as string[];
    return (
      <div>
        {[...new Set([...choices, ...chosen])].map((key) => (
          <label key={key}>
            <input
              type="checkbox"
              checked={chosen.includes(key)}
              onChange={({ target }) =>
                onChange(target.checked ? [...chosen, key] : chosen.filter((other) => other !== key))
              }
            />{" "}
            {key}{" "}
          </label>
        ))}
      </div>
    );
  }
  if (choices) {
    const options = new Set([...(keys ? [""] : []), ...choices, String(value ?? (keys ? "" : choices[0]))]);
    return (
      <select
        id={id}
        aria-label={label}
        value={String(value ?? "")}
        onChange={({ target }) => onChange(target.value || undefined)}
      >
        {[...options].map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    );
  }
  if (schema.type === "boolean")
    return (
      <input id={id} type="checkbox" checked={Boolean(value)} onChange={({ target }) => onChange(target.checked)} />
    );
  if (schema.type === "number" || schema.type === "integer") {
    return (
      <Typed
        id={id}
        type="number"
        step="any"
        value={String(value ?? "")}
        take={(text) => {
          onChange(text ? Number(text) : undefined);
          return true;
        }}
      />
    );
  }
  if (schema.type === "string") return <Text {...props} />;
  if (schema.type === "object") return <Rows {...props} />;
  if (schema.type === "array" && schema.items?.type === "string") {
    const lines = (text: string) => onChange(text ? text.split("\n") : undefined);
    return (
      <textarea
        id={id}
        placeholder={t("One a line")}
        value={((value ?? []) as string[]).join("\n")}
        onChange={({ target }) => lines(target.value)}
        onBlur={({ target }) => /^\s*$/m.test(target.value) && lines(target.value.replace(/\n\s*(?=\n|$)/g, "").trim())}
      />
    );
  }
  return <JsonBox {...props} />;
}

export function Setting(props: Props) {
  const id = useId();
  const schema = plain(props.schema);
  return (
    <div className="setting">
      <label htmlFor={id}>{props.label}</label>
      <Control
        {...props}
        id={id}
        schema={schema}
        value={props.value ?? (schema.type === "string" && !schema.enum ? undefined : schema.default)}
      />
      {schema.help && <Help text={schema.help} />}
    </div>
  );
}

/** A line of help, with what is between backticks shown as code. */
export function Help({ text = "" }: { text?: string }) {
  return (
    <small>{Children.toArray(text.split("`").map((part, i) => (i % 2 ? <code key={part}>{part}</code> : part)))}</small>
  );
}
