import js from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) => ({ property, message: "Text must stay text: use h()." }));

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      "no-restricted-properties": ["error", ...markup],
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
