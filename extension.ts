export type { ParleyExtensionOptions, ParleyPresenceNameContext } from "./extension/options.ts";
export { registerParleyExtension, registerParleyExtension as default } from "./extension/register.ts";
