import DOMPurify from "dompurify";
import { Marked } from "marked";
import { element } from "../dom";
import { t } from "./words";

const asText = (text: string) => element("span", "", text).innerHTML;

function image({ text, href }: { text: string; href: string }): string {
  const shown = element("span", "", text);
  const own = /^\/api\/app-runtime\/files\/([0-9a-f-]{36})$/.exec(href);
  if (own) shown.dataset.file = own[1];
  return shown.outerHTML;
}

// HTML is shown as written, and only our own files are fetched as images: another address could carry the conversation away.
const marked = new Marked({ renderer: { html: ({ text }) => asText(text), image } });

// A lone `$` is maths only with no space just inside and no digit just after, so that prices stay prices.
const MATHS = /^(?:\$\$([^$]+)\$\$|\\\[([\s\S]+?)\\\]|\\\((.+?)\\\)|\$([^\s$](?:[^$\n]*[^\s$])?)\$(?!\d))/;
marked.use({
  // `false` leaves it to Marked. 3~5 is a range, and [1]: a citation.
  tokenizer: {
    del: (source) => (source.startsWith("~~") ? false : undefined),
    def: (source) => (/^\s*\[\d+\]:/.test(source) ? undefined : false),
  },
  extensions: [
    {
      name: "lines of maths",
      level: "block",
      tokenizer(source) {
        const found = /^ {0,3}(?:\$\$([^$]+)\$\$|\\\[([\s\S]+?)\\\]) *(?:\n|$)/.exec(source);
        return found ? { type: "maths", raw: found[0], text: found[1] ?? found[2], block: true } : undefined;
      },
    },
    {
      // CommonMark wants a space beside bold text that starts or ends with punctuation, and Chinese has none.
      name: "bold in Chinese",
      level: "inline",
      tokenizer(source) {
        const [raw, text] = /^\*\*(?=[^*\n]*[\u3000-\u9fff\uff00-\uffef“”])([^*\s][^*\n]*)\*\*/.exec(source) ?? [];
        return raw && text ? { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) } : undefined;
      },
    },
    {
      name: "maths",
      level: "inline",
      start: (source) => source.match(/\$|\\[[(]/)?.index,
      tokenizer(source) {
        const found = MATHS.exec(source);
        return found
          ? { type: "maths", raw: found[0], text: found.slice(1).join(""), block: found[1] ?? found[2] }
          : undefined;
      },
      renderer: ({ text, block }) => element("span", block ? "maths block" : "maths", text).outerHTML,
    },
  ],
});

// Models also write [1, 2] and 【1】.
const CITED = /([[【]\d+(?:[,，、] ?\d+)*[\]】])/;

/** A model's Markdown, with each `[n]` that names a source turned into a button. */
export function render(markdown: string, sources: Set<number>): DocumentFragment {
  const html = marked.parse(markdown, { async: false });
  const fragment =
    DOMPurify.sanitize(html, { RETURN_DOM_FRAGMENT: true, FORBID_TAGS: ["img", "style"] }) ?? new DocumentFragment();
  for (const link of fragment.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  const walker = document.createTreeWalker(fragment, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];
  while (sources.size && walker.nextNode()) texts.push(walker.currentNode as Text);
  for (const text of texts.filter((each) => !each.parentElement?.closest("code, a, .maths"))) {
    const parts = text.data.split(CITED);
    text.replaceWith(...parts.flatMap((part, i) => (i % 2 ? markers(part, sources) : part)));
  }
  return fragment;
}

function markers(written: string, sources: Set<number>): (Node | string)[] {
  const numbers = written.match(/\d+/g) ?? [];
  if (!numbers.every((n) => sources.has(Number(n)))) return [written];
  return numbers.map((n) => Object.assign(element("button", "marker", n), { ariaLabel: `${t("Source")} ${n}` }));
}
