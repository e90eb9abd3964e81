//! Prunes and defaults a custom resource.

use super::Decoder;
use crate::kubernetes::{Schema, Shape};
use crate::object::{FieldPath, Value};

impl Decoder {
    pub(super) fn custom(
        &mut self,
        value: &mut Value,
        before: Option<&Value>,
        schema: &Schema,
        path: &FieldPath<'_>,
    ) -> Result<(), String> {
        if before.is_some_and(|before| value.shares_storage(before)) {
            return Ok(());
        }
        match (&schema.shape, &mut *value) {
            // The one built-in struct in a custom resource is its metadata.
            (Shape::Struct(definition), _) if definition.builtin && !self.after_patch => {
                self.typed(value, None, schema, path, "")?;
                if let Value::Map(metadata) = value {
                    metadata.retain(|key, _| definition.field(key).is_some());
                }
            }
            (Shape::Struct(definition), Value::Map(map)) if !definition.builtin => {
                if !self.after_patch {
                    map.retain(|key, value| match definition.field(key) {
                        Some(field) => field.schema.nullable || !value.is_null(),
                        None => definition.keeps_unknown_fields,
                    });
                }
                for (field, default) in definition.fills() {
                    if map
                        .get(&field.name)
                        .is_none_or(|value| value.is_null() && !field.schema.nullable)
                    {
                        map.insert(&field.name, default.clone());
                    }
                }
                for (key, value) in map.iter_mut() {
                    if let Some(field) = definition.field(key) {
                        let before = before.and_then(|before| before.get(key));
                        self.custom(value, before, &field.schema, &path.field(key))?;
                    }
                }
            }
            (Shape::Map(element), Value::Map(map)) => {
                if !self.after_patch && !element.nullable && !matches!(element.shape, Shape::Any) {
                    map.retain(|_, value| !value.is_null());
                }
                for (key, value) in map.iter_mut() {
                    self.custom(value, None, element, &path.field(key))?;
                }
            }
            (Shape::List(item, _), Value::List(items)) => {
                for (index, value) in items.make_mut().iter_mut().enumerate() {
                    self.custom(value, None, item, &path.index(index))?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
