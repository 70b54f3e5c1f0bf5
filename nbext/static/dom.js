// Builds elements. Strings become text nodes, so a user's text never becomes markup.

// h("button.primary", { onclick }, "Go") is <button class="md-primary">Go</button>.
// The properties may be left out.
export function h(selector, ...children) {
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.map((name) => `md-${name}`).join(" ");
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

// The tooltip names a button whose label is only a sign.
export function button(label, onclick, title = "") {
  const name = label.length === 1 ? { "aria-label": title.split(" (")[0] } : {};
  return h("button", { type: "button", onclick, title, ...name }, label);
}

export const faint = (...children) => h("span.faint", children);
export const number = (value) => value.toLocaleString("en");

// `markup` comes from the kernel's drawing code, which escapes all text.
export function svg(markup, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.innerHTML = markup;
  return element;
}

export function download(name, text) {
  const url = URL.createObjectURL(new Blob([text]));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
