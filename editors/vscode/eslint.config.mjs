import javascript from "@eslint/js";
import typescript from "typescript-eslint";

export default [javascript.configs.recommended, ...typescript.configs.strict];
