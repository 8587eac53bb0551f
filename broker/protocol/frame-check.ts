import { isObject, type JsonObject } from "../../lib/json.ts";
import { oneLine } from "../../lib/text.ts";

type Check = ((value: unknown) => boolean) | ObjectCheck;

interface ObjectCheck {
  required: string[];
  fields: Map<string, Check>;
}

/** What is wrong with a frame, by the generated `checks`; undefined for a good one. Unknown fields are ignored. */
export function frameProblem(checks: unknown, frame: JsonObject): string | undefined {
  if (typeof frame.type !== "string") return "type is missing or is not text";
  const check = (checks as Map<string, ObjectCheck>).get(frame.type);
  return check ? objectProblem(check, frame) : `"${oneLine(frame.type, 40)}" is not a frame type`;
}

/** Deletes the unknown fields of a good frame. For frames whose parts are stored, or shown to others. */
export function dropUnknownFields(checks: unknown, frame: { type: string }): void {
  for (const [name, field] of (checks as Map<string, ObjectCheck>).get(frame.type)?.fields ?? []) {
    const part = (frame as JsonObject)[name];
    if (typeof field === "function" || !isObject(part)) continue;
    for (const key in part) if (!field.fields.has(key)) delete part[key];
  }
}

function objectProblem(check: ObjectCheck, value: JsonObject): string | undefined {
  for (const name of check.required) if (value[name] === undefined) return `${name} is missing`;
  for (const name in value) {
    const field = check.fields.get(name);
    const item = value[name];
    if (!field) continue;
    if (typeof field === "function") {
      if (!field(item)) return `${name} has the wrong type, form or size`;
    } else {
      if (!isObject(item)) return `${name} is not an object`;
      const problem = objectProblem(field, item);
      if (problem) return `${name}.${problem}`;
    }
  }
  return undefined;
}
