/** Shorthands for stating frames. Like the schemas, this is never loaded at run time. */
import { type TLiteral, type TObject, type TProperties, type TString, type TUnion, Type } from "@sinclair/typebox";

export const optional = Type.Optional;
export const flag = optional(Type.Boolean());
export const count = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
export const text = (maxLength: number): TString => Type.String({ minLength: 1, maxLength });
export const oneOf = <const T extends string>(...values: T[]): TUnion<TLiteral<T>[]> =>
  Type.Union(values.map((value) => Type.Literal(value))) as TUnion<TLiteral<T>[]>;
export const strict = <T extends TProperties>(fields: T): TObject<T> =>
  Type.Object(fields, { additionalProperties: false });
