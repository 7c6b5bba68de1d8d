// Names from the data only ever reach the page as text nodes.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const button = (text, onclick) => make("button", { type: "button", onclick }, text);
const whole = (number) => number.toLocaleString("en-US");
const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;

// The same rule as wording.percent.
function percent(probability) {
  if (probability > 0.99) return ">99%";
  if (probability < 0.001) return "<0.1%";
  if (probability < 0.0995) return `${(Math.floor(1000 * probability + 0.5) / 10).toFixed(1)}%`;
  return `${Math.floor(100 * probability + 0.5)}%`;
}

// navigator.clipboard is missing from a page that is served over plain HTTP, and this is not.
function copy(text) {
  const give = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", give);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", give);
  return isCopied ? "Copied" : "The browser refused to copy";
}
