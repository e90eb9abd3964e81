//! Reads the generated tables. `compiler/schemas/README.md` describes their format.
//!
//! They are part of the binary, so a row that cannot be read is no error at run time: the test
//! below reads them all.

use std::sync::{Arc, LazyLock, OnceLock};

use super::{
    EnumValues, Field, Lifetime, ListType, Operation, Refusals, Resource, ScalarRule, Schema,
    Shape, Struct, builtin_schema, names,
};
use crate::object::{Str, Value};

const TYPES: &str = include_str!("../../schemas/types.tsv");
const RESOURCES: &str = include_str!("../../schemas/resources.tsv");

const DESCRIPTIONS: &str = include_str!("../../schemas/descriptions.tsv");

pub(super) fn description(id: &str, field: &str) -> &'static str {
    static ROWS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
        DESCRIPTIONS
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .collect()
    });
    let path = format!("{id}.{field}");
    ROWS.binary_search_by(|(own, _)| (*own).cmp(&path))
        .ok()
        .and_then(|at| ROWS.get(at))
        .map_or("", |(_, text)| text)
}

pub(crate) struct Entry {
    id: &'static str,
    text: &'static str,
    parsed: OnceLock<Struct>,
}

/// Sorted by id, as the table is.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    let mut start = 0;
    for line_end in memchr::memchr_iter(b'\n', TYPES.as_bytes()) {
        let next_line = line_end + 1;
        // A struct's fields are indented under it.
        if TYPES.as_bytes().get(next_line) != Some(&b'\t') {
            entries.extend(TYPES.get(start..next_line).map(Entry::new));
            start = next_line;
        }
    }
    entries
});

pub(super) fn entry(id: &str) -> Option<&'static Entry> {
    ENTRIES.get(ENTRIES.binary_search_by(|entry| entry.id.cmp(id)).ok()?)
}

impl Entry {
    fn new(text: &'static str) -> Self {
        Self {
            id: text.split_once(['\t', '\n']).map_or(text, |(id, _)| id),
            text,
            parsed: OnceLock::new(),
        }
    }

    #[inline]
    pub(super) fn definition(&self) -> &Struct {
        self.parsed.get_or_init(|| {
            let mut lines = self.text.lines();
            let atomic = lines
                .next()
                .is_some_and(|header| header.ends_with("\tatomic"));
            let fields = lines.map(|line| field(self.id, line));
            let mut definition = Struct::builtin(self.id, fields.collect());
            definition.atomic = atomic;
            definition
        })
    }
}

/// A row leaves out its empty columns at the end.
fn columns<const N: usize>(line: &str) -> [&str; N] {
    let mut columns = line.split('\t');
    [(); N].map(|()| columns.next().unwrap_or_default())
}

/// The words in a field's column of flags.
struct Flags<'a>(&'a str);

impl Flags<'_> {
    fn has(&self, wanted: &str) -> bool {
        self.0.split(' ').any(|flag| flag == wanted)
    }

    fn setting(&self, prefix: &str) -> Option<&str> {
        self.0.split(' ').find_map(|flag| flag.strip_prefix(prefix))
    }

    fn minor(&self, prefix: &str) -> Option<u8> {
        self.setting(prefix)?.parse().ok()
    }
}

fn json(column: &str) -> Option<Value> {
    if column.is_empty() {
        return None;
    }
    Value::from_json(column).ok()
}

fn field(struct_id: &str, line: &'static str) -> Field {
    let [_, name, spelling, flags, fill, allowed] = columns(line);
    let flags = Flags(flags);
    let list_type = match flags.setting("keys=") {
        Some(keys) => ListType::Keyed(keys.split(',').map(Str::from).collect()),
        None if flags.has("set") => ListType::Set,
        None => ListType::Atomic,
    };
    let allowed = json(allowed).map_or_else(EnumValues::default, |values| {
        EnumValues::of_builtin(struct_id, name, values.items())
    });
    let refuses = Refusals {
        empty: flags.has("nonempty"),
        outside_enum: flags.has("closed"),
        negative: flags.has("unsigned"),
        syntax: flags.setting("syntax=").and_then(syntax),
    };
    Field {
        name: Str::new_static(name),
        schema: Schema {
            atomic: flags.has("atomic"),
            nullable: flags.has("nullable"),
            ..schema(spelling, list_type, allowed)
        },
        required: flags.has("required"),
        omits_zero: flags.has("omitzero"),
        fill: json(fill),
        rounds_to_milli: flags.has("milli"),
        refuses,
        scalar_rules: ScalarRule::all_for(name, refuses),
        description: Str::default(),
        lifetime: Lifetime::between(
            flags.minor("since=").unwrap_or(0),
            flags.minor("until=").unwrap_or(u8::MAX),
        ),
    }
}

fn syntax(name: &str) -> Option<names::Syntax> {
    Some(match name {
        "label" => names::dns_label,
        "subdomain" => names::dns_subdomain,
        "qualified" => names::qualified_name,
        "key" => names::data_key,
        _ => return None,
    })
}

fn schema(spelling: &str, list_type: ListType, allowed: EnumValues) -> Schema {
    if let Some(item) = spelling.strip_prefix("[]") {
        return Shape::List(schema(item, ListType::Atomic, allowed).into(), list_type).into();
    }
    if let Some(value) = spelling.strip_prefix("{}") {
        return Shape::Map(schema(value, ListType::Atomic, allowed).into()).into();
    }
    let shape = match spelling {
        "string" => Shape::String,
        "bytes" => Shape::Bytes,
        "int32" => Shape::Int32,
        "int64" => Shape::Int64,
        "number" => Shape::Number,
        "bool" => Shape::Bool,
        "quantity" => Shape::Quantity,
        "intorstring" => Shape::IntOrString,
        "time" => Shape::Time,
        "microtime" => Shape::MicroTime,
        id => return builtin_schema(id),
    };
    Schema {
        allowed,
        ..shape.into()
    }
}

pub(super) static BUILTIN_RESOURCES: LazyLock<Vec<Arc<Resource>>> =
    LazyLock::new(|| RESOURCES.lines().map(resource).map(Arc::new).collect());

fn resource(line: &str) -> Resource {
    let [
        served_as,
        name,
        api_version,
        kind,
        scope,
        operations,
        id,
        since,
    ] = columns(line);
    let (group, version) = served_as.rsplit_once('/').unwrap_or(("", served_as));
    let (plural, subresource) = name.split_once('/').unwrap_or((name, ""));
    Resource {
        group: group.into(),
        version: version.into(),
        plural: plural.into(),
        subresource: subresource.into(),
        api_version: api_version.into(),
        kind: kind.into(),
        namespaced: scope == "namespaced",
        operations: operations
            .split(' ')
            .filter_map(Operation::from_name)
            .collect(),
        schema: builtin_schema(id),
        openapi: None,
        pod_template: None,
        scaled_field: super::resource::USUAL_SCALED_FIELD.into(),
        lifetime: since.parse().map_or(Lifetime::ALWAYS, Lifetime::since),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_understood() {
        assert!(ENTRIES.is_sorted_by_key(|entry| entry.id));
        for entry in ENTRIES.iter() {
            for (line, field) in entry.text.lines().skip(1).zip(entry.definition().fields()) {
                let [_, name, spelling, flags, fill, allowed] = columns(line);
                let flags = Flags(flags);
                assert_eq!(json(allowed).is_some(), !allowed.is_empty(), "{line}");
                assert_eq!(
                    field.refuses.syntax.is_some(),
                    flags.setting("syntax=").is_some(),
                    "{line}"
                );
                for bound in ["since=", "until="] {
                    assert_eq!(
                        flags.minor(bound).is_some(),
                        flags.setting(bound).is_some(),
                        "{line}"
                    );
                }
                assert_eq!(
                    (name, !fill.is_empty()),
                    (field.name.as_str(), field.fill.is_some()),
                    "{}",
                    entry.id
                );
                assert_eq!(
                    matches!(field.schema.shape, Shape::Any),
                    spelling == "any",
                    "{} {name}",
                    entry.id
                );
            }
        }
        assert!(
            BUILTIN_RESOURCES
                .iter()
                .all(|resource| resource.schema.field("kind").is_some())
        );
    }
}
