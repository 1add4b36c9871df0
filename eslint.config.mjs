import js from "./build/node/node_modules/@eslint/js/src/index.js";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { languageOptions: { globals: { console: "readonly", process: "readonly" } } },
];
