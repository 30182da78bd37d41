// Drawing a part of the page again replaces its elements, so the one with the focus is found again by what it is.
const NAMING = ["id", "href", "data-card", "data-action", "data-url", "data-subject", "data-close"];

function selectorOf(element) {
  if (element.matches("summary")) return `${selectorOf(element.parentElement)} > summary`;
  const names = NAMING.filter((name) => element.hasAttribute(name));
  return element.localName + names.map((name) => `[${name}="${CSS.escape(element.getAttribute(name))}"]`).join("");
}

// Returns a function that gives the focus and the caret to whatever has since replaced the focused element.
export function rememberFocus() {
  const element = document.activeElement;
  const selector = selectorOf(element);
  const position = [...document.querySelectorAll(selector)].indexOf(element);
  const { selectionStart, selectionEnd } = element;
  return () => {
    if (element.isConnected) return;
    const successor = document.querySelectorAll(selector)[position];
    successor?.focus({ preventScroll: true });
    if (selectionStart != null) successor?.setSelectionRange(selectionStart, selectionEnd);
  };
}

export function replaceContent(parent, ...children) {
  const refocus = rememberFocus();
  parent.replaceChildren(...children);
  refocus();
}
