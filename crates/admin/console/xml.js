// S3's documents as plain objects. An element that repeats is an array, and one without elements is its text.

export function fromXml(element) {
  if (!element.children.length) return element.textContent;
  const groups = Map.groupBy(element.children, (child) => child.localName);
  return Object.fromEntries([...groups].map(([name, same]) => [name, same.length > 1 ? same.map(fromXml) : fromXml(same[0])]));
}

/** What may be missing, single or repeated, as an array. */
export const all = (value) => (value == null ? [] : [value].flat());

/** Null and undefined are left out. */
export function toXml(tree) {
  const xml = document.implementation.createDocument(null, null);
  const elementsOf = (object) => Object.entries(object).flatMap(([name, values]) => all(values).map((value) => {
    const element = xml.createElement(name);
    element.append(...(typeof value === "object" ? elementsOf(value) : [String(value)]));
    return element;
  }));
  return new XMLSerializer().serializeToString(elementsOf(tree)[0]);
}
