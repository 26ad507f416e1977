/** The TypeScript type of the values that a JSON Schema accepts. */

export interface Schema {
  readonly type?: "object" | "array" | "string" | "number" | "integer" | "boolean" | "null";
  readonly description?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly items?: Schema;
  readonly enum?: readonly unknown[];
  readonly [keyword: string]: unknown;
}

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type RequiredKeys<S> = S extends { required: readonly (infer Key)[] } ? Key : never;

export type FromSchema<S> = S extends { enum: readonly (infer Choice)[] }
  ? Choice
  : S extends { properties: infer P }
    ? { [Key in keyof P & RequiredKeys<S>]: FromSchema<P[Key]> } & {
        [Key in Exclude<keyof P, RequiredKeys<S>>]?: FromSchema<P[Key]>;
      }
    : S extends { items: infer Item }
      ? FromSchema<Item>[]
      : S extends { type: infer Kind extends keyof Scalars }
        ? Scalars[Kind]
        : unknown;
