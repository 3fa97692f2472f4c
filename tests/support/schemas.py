"""JSON Schemas that guidance must enforce."""

INTEGER, TEXT = {"type": "integer"}, {"type": "string", "maxLength": 6}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def tagged(tag, **properties):
    return record(kind={"const": tag}, **properties)


SCHEMAS = {
    "anything": {},
    "any object": {"type": "object", "maxProperties": 2},
    "any array": {"type": "array", "maxItems": 2},
    "null or boolean": {"type": ["null", "boolean"]},
    "free text": {"type": "string"},
    "lengths": {"type": "string", "minLength": 2, "maxLength": 4},
    "least length": {"minLength": 3},
    "pattern": {"type": "string", "pattern": r"^[A-Z]{2}-\d{3}(\.[a-z]+)?$"},
    "unanchored pattern": {"type": "string", "pattern": "@"},
    "alternatives": {"type": "string", "pattern": "^(cat|dog)$|^bird$"},
    "accented pattern": {"type": "string", "pattern": "^é.[^a]ü$"},
    "wide classes": {"type": "string", "pattern": r"^\S\s[^x\d-][\w.-].$"},
    "escapes": {"type": "string", "pattern": r'^"\\[\n\t]\x01\u00e9+?$'},
    "integer range": {"type": "integer", "minimum": -17, "exclusiveMaximum": 230},
    "multiples": {"type": "integer", "minimum": 10, "maximum": 99, "multipleOf": 7},
    "number range": {"type": "number", "exclusiveMinimum": 0, "maximum": 1.5},
    "negative range": {"type": "number", "minimum": -2.25, "exclusiveMaximum": -0.5},
    "enum": {"enum": ['a"b', "日本\n", 1.5, None, [1], {"k": True}]},
    "enum of a type": {"type": "string", "enum": ["a", 1, None]},
    "record": record(name=TEXT, age={"type": "integer", "minimum": 0, "maximum": 120}),
    "odd keys": record(**{'q"\\/': INTEGER, "é 日": TEXT, "": {"type": "null"}}),
    "optional": {"properties": {"a": INTEGER, "b": TEXT, "never": False}, "required": ["b"]},
    "required but unnamed": {"required": ["x"], "additionalProperties": INTEGER},
    "extras": {**record(a={"const": 1}), "additionalProperties": TEXT},
    "map": {"type": "object", "additionalProperties": INTEGER, "minProperties": 1},
    "names": {"propertyNames": {"enum": ["x", "y"]}, "additionalProperties": INTEGER},
    "counts": {
        "properties": dict.fromkeys("abcd", INTEGER),
        "minProperties": 2,
        "maxProperties": 3,
    },
    "list": {"type": "array", "items": TEXT, "minItems": 2, "maxItems": 3, "uniqueItems": False},
    "tuple": {"prefixItems": [INTEGER, TEXT], "items": False, "minItems": 2},
    "choice beside a record": {
        "type": "object",
        "properties": {"a": INTEGER, "b": TEXT},
        "anyOf": [{"required": ["a"]}, {"required": ["b"]}],
    },
    "tagged union": {
        "oneOf": [{"$ref": "#/$defs/cat"}, {"$ref": "#/$defs/dog"}, {"type": "null"}],
        "$defs": {"cat": tagged("cat", lives=INTEGER), "dog": tagged("dog", name=TEXT)},
        "discriminator": {"propertyName": "kind"},
    },
    "all of": {
        "allOf": [
            record(a={"type": "number", "minimum": 5}),
            record(a={"type": "integer", "maximum": 9}, b=TEXT),
        ]
    },
    "closed all of": {
        "allOf": [{"properties": {"a": INTEGER}, "additionalProperties": False}],
        "properties": {"b": TEXT},
    },
    "beside a reference": {
        "$ref": "#/definitions/a~1b",
        "maximum": 12,
        "definitions": {"a/b": {"type": "integer", "minimum": 10}},
    },
    "tree": {"properties": {"n": INTEGER, "next": {"$ref": "#"}}, "required": ["n"]},
    "fixed layout": {
        **record(a=INTEGER, b={"type": "array", "items": INTEGER}),
        "x-guidance": {"whitespace_flexible": False, "key_separator": ": ", "item_separator": ", "},
    },
    **{name: {"type": "string", "format": name} for name in ("time", "uuid", "ipv4", "email")},
    **{name: {"type": "string", "format": name} for name in ("date", "date-time", "ipv6")},
}
