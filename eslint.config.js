import js from "@eslint/js";
import globals from "globals";

const browserCode = ["internal/dashboard/**/*.js"];

export default [
  { ignores: ["bin/", "dist/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: browserCode, languageOptions: { globals: globals.browser } },
  { ignores: browserCode, languageOptions: { globals: globals.nodeBuiltin } },
];
