/** The parley tool as other agents see it. Pi checks arguments against the schema itself; these agents may not. */
import { withoutPadding } from "../conversation/tool/arguments.ts";
import { TOOL_PARAMETERS, type ToolArguments } from "../conversation/tool/definition.ts";
import { isObject } from "../lib/json.ts";
import { ParleyError } from "../types.ts";

interface Schema {
  type?: string;
  enum?: readonly unknown[];
  required?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
}

// Starting Pi would run a program outside the agent's own permission rules.
const { openProjectPaneIfMissing: _open, focus: _focus, ...properties } = TOOL_PARAMETERS.properties;

export const AGENT_TOOL_PARAMETERS = { ...TOOL_PARAMETERS, properties };

/** Throws a ParleyError that names the first argument that is wrong. */
export function checkedArguments(raw: unknown): ToolArguments {
  const args = withoutPadding(raw ?? {});
  const problem =
    isObject(args) && args.openProjectPaneIfMissing
      ? "Only a Pi session can start Pi. Call again without openProjectPaneIfMissing."
      : mismatch(args, AGENT_TOOL_PARAMETERS as Schema, "arguments");
  if (problem) throw new ParleyError("E_INVALID_REQUEST", problem);
  return args as ToolArguments;
}

function mismatch(value: unknown, schema: Schema, name: string): string | undefined {
  const type = Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
  const fits = schema.type === "integer" ? Number.isInteger(value) : type === schema.type;
  if (!fits) return `${name} must be of type ${schema.type}, not ${type}.`;
  if (schema.enum && !schema.enum.includes(value)) return `${name} must be one of: ${schema.enum.join(", ")}.`;
  if (Array.isArray(value))
    return value.map((item, index) => mismatch(item, schema.items as Schema, `${name}[${index}]`)).find(Boolean);
  if (!isObject(value)) return undefined;
  const missing = schema.required?.find((key) => value[key] === undefined);
  if (missing) return `${missing} is missing from ${name}.`;
  return Object.entries(schema.properties ?? {})
    .map(([key, inner]) => (value[key] === undefined ? undefined : mismatch(value[key], inner, key)))
    .find(Boolean);
}
