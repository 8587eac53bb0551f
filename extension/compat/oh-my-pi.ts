/** oh-my-pi runs Pi's extensions, but has none of pi-tui. Nothing that draws with pi-tui may be registered there. */
import * as codingAgent from "@mariozechner/pi-coding-agent";

export const IS_OH_MY_PI = !("getMarkdownTheme" in codingAgent);

/** Without this, oh-my-pi leaves an extension's tool out of the request until the model searches for it. */
export const ALWAYS_OFFERED = { loadMode: "essential" };

/** Where Pi ends an extension's session and starts another, oh-my-pi keeps the extension and fires one of these. */
export const SWITCH_EVENTS = ["session_switch", "session_branch"];
