import { KindGuard, type TSchema } from "@sinclair/typebox";
import { TypeCompiler } from "@sinclair/typebox/compiler";

/** The source of a module that checks `frames` with no TypeBox at run time. See `broker/protocol/frame-check.ts`. */
export function checksSource(frames: Record<string, TSchema>): string {
  const leaves = new Map<string, string>();

  function check(schema: TSchema): string {
    if (KindGuard.IsObject(schema)) {
      const fields = Object.entries(schema.properties).map(([name, field]) => `["${name}", ${check(field)}]`);
      return `{ required: ${JSON.stringify(schema.required ?? [])}, fields: new Map([${fields.join(", ")}]) }`;
    }
    const code = TypeCompiler.Code(schema, { language: "javascript" });
    if (!leaves.has(code)) leaves.set(code, `leaf${leaves.size}`);
    return leaves.get(code) as string;
  }

  const entries = Object.entries(frames).map(([type, schema]) => `  ["${type}", ${check(schema)}],`);
  return [
    "// Written by `npm run generate`. Edit the schemas, not this file.",
    "// @ts-nocheck",
    ...[...leaves].map(([code, name]) => `const ${name} = (() => {\n${code}\n})();`),
    "export const CHECKS: unknown = new Map([",
    ...entries,
    "]);",
    "",
  ].join("\n");
}
