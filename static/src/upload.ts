import { explained, t } from "./chat/words";
import { byId, element } from "./dom";

interface Reply {
  listing?: string;
  error?: string;
  code?: string;
  detail?: string;
  url?: string;
  upload?: string;
  fields?: Record<string, string>;
}

function post(url: string, body: FormData, more: object, bar?: HTMLProgressElement): Promise<Reply> {
  for (const [name, value] of Object.entries(more)) body.set(name, value);
  return new Promise((resolve) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    if (bar) request.upload.onprogress = ({ loaded, total }) => Object.assign(bar, { value: loaded / total });
    request.onloadend = () => resolve(request.response ?? {});
    request.open("POST", url);
    request.send(body);
  });
}

/** Sends one file with the form's other fields. Gives the address of the list, or nothing if it was refused. */
async function send(form: HTMLFormElement, file: File, bar: HTMLProgressElement): Promise<string | undefined> {
  const offer = "direct" in form.dataset ? await post(location.href, new FormData(form), { offer: "" }) : {};
  if (offer.url) await post(offer.url, new FormData(), { ...offer.fields, file }, bar);
  const sent = offer.url ? { name: file.name, upload: offer.upload } : { file };
  const { listing, error, detail, code } = await post(location.href, new FormData(form), sent, bar);
  if (listing) bar.value = 1;
  else
    bar.replaceWith(
      element("span", "aide-error", explained({ code, message: error ?? detail ?? t("It could not be sent.") })),
    );
  return listing;
}

export function watchUploads(form: HTMLFormElement): void {
  async function upload(files: File[]): Promise<void> {
    const bars = files.map((file) => {
      const bar = Object.assign(element("progress"), { value: 0 });
      byId("uploads").append(element("li", "aide-row", file.name, bar));
      return bar;
    });
    const listings = [];
    for (const [i, bar] of bars.entries()) listings.push(await send(form, files[i] as File, bar));
    const listing = listings.find(Boolean);
    if (listing && listings.every(Boolean)) location.assign(listing);
    else if (listing)
      byId("uploads").prepend(Object.assign(element("a", "aide-link", t("See the others")), { href: listing }));
  }

  const input = byId<HTMLInputElement>("files");
  input.addEventListener("change", () => upload([...(input.files ?? [])]));
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    upload([...(event.dataTransfer?.files ?? [])]);
  });
}
