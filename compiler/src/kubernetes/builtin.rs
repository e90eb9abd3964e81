//! Reads the generated tables. `compiler/schemas/README.md` describes their format.

use std::sync::{Arc, LazyLock, OnceLock};

use super::{
    Field, ListType, Operation, Refusals, Resource, Schema, Shape, Struct, builtin_schema, names,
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
    let line_starts = memchr::memchr_iter(b'\n', TYPES.as_bytes()).map(|at| at + 1);
    let mut start = 0;
    let entry = |end| {
        let text = &TYPES[std::mem::replace(&mut start, end)..end];
        Entry {
            id: text.split(['\t', '\n']).next().unwrap_or_default(),
            text,
            parsed: OnceLock::new(),
        }
    };
    line_starts
        .filter(|&at| !TYPES[at..].starts_with('\t'))
        .map(entry)
        .collect()
});

pub(super) fn entry(id: &str) -> Option<&'static Entry> {
    ENTRIES.get(ENTRIES.binary_search_by(|entry| entry.id.cmp(id)).ok()?)
}

impl Entry {
    #[inline]
    pub(super) fn definition(&self) -> &Struct {
        self.parsed.get_or_init(|| {
            let mut lines = self.text.lines();
            let atomic = lines
                .next()
                .is_some_and(|header| header.ends_with("\tatomic"));
            Struct {
                builtin: true,
                atomic,
                ..Struct::new(self.id, lines.map(field).collect())
            }
        })
    }
}

fn columns<const N: usize>(line: &str) -> [&str; N] {
    let mut columns = line.split('\t');
    [(); N].map(|()| columns.next().unwrap_or_default())
}

fn field(line: &'static str) -> Field {
    let [_, name, spelling, flags, fill, allowed] = columns(line);
    let flag = |wanted: &str| flags.split(' ').any(|flag| flag == wanted);
    let setting = |prefix: &str| flags.split(' ').find_map(|flag| flag.strip_prefix(prefix));
    let minor = |prefix: &str| setting(prefix).and_then(|minor| minor.parse().ok());
    let json = |text: &str| {
        (!text.is_empty())
            .then(|| Value::from_json(text).ok())
            .flatten()
    };
    let list_type = match setting("keys=") {
        Some(keys) => ListType::Keyed(keys.split(',').map(Str::from).collect()),
        None if flag("set") => ListType::Set,
        None => ListType::Atomic,
    };
    let allowed = json(allowed)
        .map(|values| values.items().into())
        .unwrap_or_default();
    Field {
        name: Str::new_static(name),
        required: flag("required"),
        omits_zero: flag("omitzero"),
        fill: json(fill),
        rounds_to_milli: flag("milli"),
        refuses: Refusals {
            empty: flag("nonempty"),
            outside_enum: flag("closed"),
            negative: flag("unsigned"),
            syntax: setting("syntax=").map(syntax),
        },
        lifetime: super::Lifetime::between(
            minor("since=").unwrap_or(0),
            minor("until=").unwrap_or(u8::MAX),
        ),
        ..Field::new(
            name,
            Schema {
                atomic: flag("atomic"),
                ..schema(spelling, list_type, allowed)
            },
        )
    }
}

fn syntax(name: &str) -> names::Syntax {
    match name {
        "label" => names::dns_label,
        "subdomain" => names::dns_subdomain,
        "qualified" => names::qualified_name,
        _ => names::data_key,
    }
}

fn schema(spelling: &str, list_type: ListType, allowed: Arc<[Value]>) -> Schema {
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

pub(super) static BUILTIN_RESOURCES: LazyLock<Vec<Arc<Resource>>> = LazyLock::new(|| {
    let resource = |line: &str| {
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
        Arc::new(Resource {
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
            lifetime: super::Lifetime::since(since.parse().unwrap_or(0)),
        })
    };
    RESOURCES.lines().map(resource).collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_understood() {
        assert!(ENTRIES.is_sorted_by_key(|entry| entry.id));
        for entry in ENTRIES.iter() {
            for (line, field) in entry.text.lines().skip(1).zip(entry.definition().fields()) {
                let [_, name, spelling, _, fill] = columns(line);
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
