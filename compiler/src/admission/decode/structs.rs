//! Decodes one struct of a built-in kind: drops what Go would leave out, and fills what it would
//! put in.

use super::Decoder;
use super::scalars::{is_in_form, quantity};
use crate::admission::defaults;
use crate::diagnostic::{Note, ReleaseSentence};
use crate::kubernetes::{Field, Release, Struct};
use crate::object::{FieldPath, Map, Str, Value, is_same_key};

impl Decoder {
    /// None if `value`, whose entries are `map`, is in form already.
    pub(super) fn record(
        &mut self,
        value: &Value,
        map: &Map,
        before: Option<&Value>,
        definition: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<Option<Value>, String> {
        let changed = match before.map(|before| self.only_touched(map, before, definition)) {
            None if self.is_plainly_in_form(map, definition) => None,
            Some(Some(touched)) => self.around(map, touched, definition, path)?,
            _ => self.fields(map, before, definition, path)?,
        };
        Ok(self.completed(value, changed, definition))
    }

    /// Adds the defaults that depend on other fields to `changed`, or else to `value`.
    fn completed(
        &mut self,
        value: &Value,
        changed: Option<Value>,
        definition: &Struct,
    ) -> Option<Value> {
        let completion = defaults::completion(definition);
        if completion.is_empty() {
            return changed;
        }
        let earlier = self
            .after_patch
            .then(|| changed.as_ref().unwrap_or(value).clone());
        let mut completed = changed.unwrap_or_else(|| value.clone());
        completion.apply(&mut completed, self.release);
        self.has_derived |= earlier.is_some_and(|earlier| earlier != completed);
        Some(completed).filter(|completed| !completed.shares_storage(value))
    }

    /// A shortcut for the many small structs that hold only scalars.
    #[inline]
    fn is_plainly_in_form(&self, map: &Map, definition: &Struct) -> bool {
        let mut filled = 0;
        for (key, value) in map.entries() {
            let Some((_, field)) = definition.positioned(key) else {
                return false;
            };
            if !is_in_form(value, &field.schema)
                || value.is_zero()
                || !field.exists_in(self.release)
            {
                return false;
            }
            filled += usize::from(field.fill.is_some());
        }
        filled == definition.filled().len()
    }

    /// A shortcut for the structs on the way to a patched place. They have all their fills, and one
    /// touched member.
    fn around(
        &mut self,
        map: &Map,
        touched: Touched<'_>,
        owner: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<Option<Value>, String> {
        let Touched {
            field,
            value,
            before,
        } = touched;
        let new = match self.field(field, value, Some(before), owner, path)? {
            Fate::Stays => return Ok(None),
            Fate::Becomes(new) => Some(new),
            Fate::Goes => None,
        };
        let mut map = map.clone();
        match new {
            Some(new) => map.insert(&field.name, new),
            None => drop(map.remove(&field.name)),
        }
        Ok(Some(map.into()))
    }

    /// The one member that differs from `before`, if both have the same keys.
    fn only_touched<'v>(
        &self,
        map: &'v Map,
        before: &'v Value,
        owner: &'v Struct,
    ) -> Option<Touched<'v>> {
        if before.entries().len() != map.len() {
            return None;
        }
        let pairs = map.entries().iter().zip(before.entries());
        let mut touched = pairs.filter(|((key, value), (old_key, before))| {
            !(is_untouched(value, before) && is_same_key(old_key, key))
        });
        let ((key, value), (old_key, before)) = touched.next()?;
        if touched.next().is_some() || old_key != key {
            return None;
        }
        let field = owner.field(key)?;
        // One that is dropped would have to be filled again.
        let needs_no_fill = field.fill.is_none() || (value.as_map().is_some() && !field.omits_zero);
        (needs_no_fill && field.exists_in(self.release)).then_some(Touched {
            field,
            value,
            before,
        })
    }

    /// Walks the entries and the fields that have a fill side by side, since both are sorted.
    fn fields(
        &mut self,
        map: &Map,
        before: Option<&Value>,
        definition: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<Option<Value>, String> {
        let mut fills = definition.filled();
        let mut result = Rebuilt::of(map);
        for (index, (key, value)) in map.entries().iter().enumerate() {
            let found = definition.positioned(key);
            let position = match found {
                Some((at, _)) => at,
                None => definition
                    .fields()
                    .partition_point(|field| field.name < *key),
            };
            while let Some((missing, later)) = fills.split_first()
                && *missing < position
            {
                result
                    .after(index)
                    .extend(self.filled(*missing, definition, path)?);
                fills = later;
            }
            let in_step = before
                .and_then(|before| before.entries().get(index))
                .filter(|(own, _)| is_same_key(own, key));
            let before = in_step.map(|(_, value)| value).or_else(|| before?.get(key));
            let fate = match found.map(|(_, field)| field) {
                _ if before.is_some_and(|before| is_untouched(value, before)) => Fate::Stays,
                Some(field) if field.exists_in(self.release) => {
                    self.field(field, value, before, definition, path)?
                }
                other => self.unknown(key, other, definition, &path.field(key))?,
            };
            if found.is_some() && fills.first() == Some(&position) && !matches!(fate, Fate::Goes) {
                fills.split_off_first();
            }
            match fate {
                Fate::Stays => result.keep(key, value),
                Fate::Becomes(new) => result.after(index).push((key.clone(), new)),
                Fate::Goes => _ = result.after(index),
            }
        }
        for missing in fills {
            result
                .after(map.len())
                .extend(self.filled(*missing, definition, path)?);
        }
        Ok(result
            .entries
            .map(|entries| Map::from_sorted(entries).into()))
    }

    fn filled(
        &mut self,
        position: usize,
        owner: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<Option<(Str, Value)>, String> {
        let Some(Field {
            name,
            schema,
            fill: Some(fill),
            ..
        }) = owner
            .fields()
            .get(position)
            .filter(|field| field.exists_in(self.release))
        else {
            return Ok(None);
        };
        let mut value = fill.clone();
        if value.as_map().is_some() {
            self.typed(&mut value, None, schema, &path.field(name), &owner.id)?;
        }
        Ok(Some((name.clone(), value)))
    }

    #[inline]
    fn field(
        &mut self,
        field: &Field,
        value: &Value,
        before: Option<&Value>,
        owner: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<Fate, String> {
        let mut changed = match value {
            Value::Null => return Ok(Fate::Goes),
            _ if is_in_form(value, &field.schema) => None,
            _ => self.reformed(
                value,
                before,
                &field.schema,
                &path.field(&field.name),
                &owner.id,
            )?,
        };
        if field.rounds_to_milli {
            changed = rounded(changed.as_ref().unwrap_or(value))?.or(changed);
        }
        let result = changed.as_ref().unwrap_or(value);
        let is_dropped = result.is_null() || (field.omits_zero && result.is_zero());
        Ok(if is_dropped {
            Fate::Goes
        } else {
            changed.map_or(Fate::Stays, Fate::Becomes)
        })
    }

    fn unknown(
        &mut self,
        key: &Str,
        in_other_versions: Option<&Field>,
        owner: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<Fate, String> {
        let name = owner.name();
        let identity = (owner.id.clone(), key.clone());
        if self.is_kept.contains(&identity) {
            return Ok(Fate::Stays);
        }
        if self.after_patch {
            return Err(format!("strict decoding error: unknown field \"{path}\""));
        }
        if in_other_versions.is_some() {
            let sentence = ReleaseSentence::new(
                format!("`{name}` has no field `{key}` in "),
                ", so it is dropped",
            );
            self.notes.push(Note::about(self.release, sentence));
            return Ok(Fate::Goes);
        }
        self.notes.push(Note::from(format!(
            "`{name}` has no field `{key}` up to Kubernetes {}; it is kept in case it is newer, \
             but a server without it drops or refuses it",
            Release::NEWEST
        )));
        self.is_kept.insert(identity.clone());
        self.kept.push(identity);
        Ok(Fate::Stays)
    }
}

struct Touched<'a> {
    field: &'a Field,
    value: &'a Value,
    before: &'a Value,
}

/// What decoding does with a member.
enum Fate {
    Stays,
    Becomes(Value),
    Goes,
}

/// A map's new entries. Nothing is copied until one differs.
struct Rebuilt<'a> {
    original: &'a Map,
    entries: Option<Vec<(Str, Value)>>,
}

impl<'a> Rebuilt<'a> {
    const ROOM_FOR_DEFAULTS: usize = 7;

    fn of(original: &'a Map) -> Self {
        Self {
            original,
            entries: None,
        }
    }

    /// The entries so far, which are the first `count` of the original if none has differed.
    fn after(&mut self, count: usize) -> &mut Vec<(Str, Value)> {
        self.entries.get_or_insert_with(|| {
            let mut entries = Vec::with_capacity(self.original.len() + Self::ROOM_FOR_DEFAULTS);
            entries.extend(self.original.entries().iter().take(count).cloned());
            entries
        })
    }

    fn keep(&mut self, key: &Str, value: &Value) {
        if let Some(entries) = &mut self.entries {
            entries.push((key.clone(), value.clone()));
        }
    }
}

/// A list or map that is merely equal counts as touched, since finding that out costs as much as
/// decoding it.
#[inline]
fn is_untouched(value: &Value, before: &Value) -> bool {
    match (value, before) {
        (Value::String(a), Value::String(b)) => a == b,
        _ if value.entries().is_empty() && value.items().is_empty() => before == value,
        _ => before.shares_storage(value),
    }
}

/// The amounts rounded up to thousandths. None if none can be finer than that.
fn rounded(amounts: &Value) -> Result<Option<Value>, String> {
    let mut changed: Option<Value> = None;
    for (name, amount) in amounts.entries() {
        // Only a small suffix, an exponent or a decimal point makes it so fine.
        if !amount.text().bytes().any(|byte| b"uneE.".contains(&byte)) {
            continue;
        }
        let mut rounded = quantity(amount)?;
        rounded.round_up(-3);
        *changed.get_or_insert_with(|| amounts.clone()).entry(name) = rounded.to_string().into();
    }
    Ok(changed)
}
