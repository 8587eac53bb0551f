import type { TSchema } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { fc } from "./seeded.ts";

/** Values that fit a schema. Every text is one of `words`, so that frames refer to the same things. */
export function valuesOf(schema: TSchema, words: string[]): fc.Arbitrary<unknown> {
  if ("const" in schema) return fc.constant(schema.const);
  if (schema.anyOf) return fc.oneof(...schema.anyOf.map((choice: TSchema) => valuesOf(choice, words)));
  switch (schema.type) {
    case "object": {
      const fields = Object.entries<TSchema>(schema.properties).map(([name, field]) => {
        const values = valuesOf(field, words);
        // Most optional fields are absent, or nearly every frame would be refused for one of them.
        return [
          name,
          schema.required?.includes(name) ? values : fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, values),
        ];
      });
      return fc.record(Object.fromEntries(fields)).map((value) => JSON.parse(JSON.stringify(value)));
    }
    case "array":
      return fc.array(valuesOf(schema.items, words), {
        minLength: schema.minItems,
        maxLength: Math.min(3, schema.maxItems ?? 3),
      });
    case "boolean":
      return fc.boolean();
    default: {
      const candidates = [...words, 0, 1, 2, 1_800_000_000_000, Number.MAX_SAFE_INTEGER];
      return fc.constantFrom(...candidates.filter((candidate) => Value.Check(schema, candidate)));
    }
  }
}

/** A frame of any of these types. */
export function framesOf(schemas: Record<string, TSchema>, words: string[]) {
  return fc.oneof(
    ...Object.entries(schemas).map(([type, schema]) =>
      valuesOf(schema, words).map((fields) => ({ ...(fields as object), type })),
    ),
  );
}

const AT_A_LIMIT = [32, 64, 96, 128, 256, 2048, 4096]
  .flatMap((limit) => [limit, limit + 1])
  .flatMap((length) => ["x".repeat(length), Array(length).fill("x")]);
const strayValue = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, null, "", "a\n", "oqs1.a", -1, 0.5, 2 ** 53, [], {}),
  fc.constantFrom(...AT_A_LIMIT),
);

/** The same frames, each with one field at any depth replaced, removed or added. */
export function bent<T extends object>(frames: fc.Arbitrary<T>): fc.Arbitrary<T> {
  const strayName = fc.constantFrom("extra", "type", "__proto__", "constructor");
  return fc.tuple(frames, fc.nat(), strayName, strayValue).map(([frame, choice, name, value]) => {
    const copy = structuredClone(frame);
    const places: [object, string][] = [];
    const visit = (node: unknown): void => {
      if (typeof node !== "object" || node === null) return;
      for (const key of [...Object.keys(node), name]) if (node !== copy || key !== "type") places.push([node, key]);
      Object.values(node).forEach(visit);
    };
    visit(copy);
    const [node, key] = places[choice % places.length] ?? [copy, "extra"];
    Object.defineProperty(node, key, { value, enumerable: true });
    return JSON.parse(JSON.stringify(copy));
  });
}
