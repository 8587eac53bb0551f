export * from "./extension.ts";
export { default } from "./extension.ts";
