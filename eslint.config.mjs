import js from "./build/node/node_modules/@eslint/js/src/index.js";

const readonly = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "readonly"]));

const browser = readonly(
  "addEventListener atob Blob CSS DecompressionStream devicePixelRatio document DocumentFragment " +
    "getComputedStyle history innerHeight innerWidth IntersectionObserver location matchMedia " +
    "queueMicrotask Response TextDecoder URLSearchParams",
);

// Names from a profile are anyone's text, so nothing may parse text as markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: { globals: readonly("console process") } },
  {
    files: ["report/view/web/*.js"],
    languageOptions: { globals: browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))],
      "no-shadow": "error",
      "prefer-const": "error",
    },
  },
];
