//! The model's macros and functions.

use super::expressions::amounts;
use super::{LOADED_FILE, Model, Reading, reordering};
use crate::internal_tests::bench::yaml;
use crate::object::{Str, Value};
use crate::syntax::{Definition, Expr, ExprKind};

fn variable_name(argument: &Expr) -> &Str {
    match &argument.kind {
        ExprKind::Name(name) => name,
        other => panic!("{other:?} is not a name"),
    }
}

fn built_in(name: &str, arguments: &[Reading]) -> Reading {
    if let Some(reordered) = reordering::call(name, arguments) {
        return reordered;
    }
    let values: Option<Vec<Value>> = arguments.iter().map(|each| each.value.clone()).collect();
    match (name, values.as_deref()) {
        ("has", _) => Reading::of(arguments[0].is_there()),
        ("size", _) => Reading::of(arguments[0].members().len()),
        (_, None) => Reading::absent(),
        ("load", _) => Reading::of(yaml(LOADED_FILE)),
        ("int", Some([amount])) if amounts::is_amount(&arguments[0]) => amounts::ceiling(amount),
        ("sum" | "min" | "max" | "isSorted", Some([list])) => amounts::summary(name, list.items()),
        ("int", Some([Value::Int(number)])) => Reading::of(*number),
        ("int", Some([text])) => Reading::maybe(text.text().parse::<i64>().ok().map(Value::from)),
        ("upperAscii", Some([text])) => Reading::of(text.text().to_ascii_uppercase()),
        ("startsWith", Some([text, start])) => Reading::of(text.text().starts_with(start.text())),
        ("split", Some([text, separator])) => {
            Reading::of(text.text().split(separator.text()).collect::<Value>())
        }
        ("join", Some([list, separator])) => {
            Reading::of(list.texts().collect::<Vec<_>>().join(separator.text()))
        }
        _ => panic!("the model does not know {name}"),
    }
}

impl Model<'_> {
    pub(super) fn call(
        &mut self,
        target: Option<&Expr>,
        name: &str,
        arguments: &[Expr],
    ) -> Reading {
        // No role gives the user of these tests any right.
        if name == "allowed" {
            return Reading::of(false);
        }
        if let (Some(target), "all" | "exists" | "filter" | "map" | "sortBy") = (target, name) {
            let range = self.read(target);
            return self.comprehension(&range, name, arguments);
        }
        let all = target.into_iter().chain(arguments);
        let arguments: Vec<Reading> = all.map(|each| self.read(each)).collect();
        let mut definitions = self.scenario.module.definitions();
        match definitions.find(|definition| definition.name.text == name) {
            Some(definition) => self.function(definition, arguments),
            None => built_in(name, &arguments),
        }
    }

    fn function(&mut self, definition: &Definition, arguments: Vec<Reading>) -> Reading {
        let parameters = definition.parameters.iter().flatten();
        let names = parameters.map(|name| name.text.clone()).zip(arguments);
        let outer = std::mem::replace(&mut self.names, names.collect());
        let result = self.read(&definition.body);
        self.names = outer;
        result
    }

    fn comprehension(&mut self, range: &Reading, name: &str, arguments: &[Expr]) -> Reading {
        let (key, item, body) = match arguments {
            [item, body] => (None, variable_name(item), body),
            [key, item, body] => (Some(variable_name(key)), variable_name(item), body),
            _ => panic!("the model does not know this `{name}`"),
        };
        let mut results = Vec::new();
        let mut kept = Vec::new();
        self.each(range, key, item, |model| {
            let result = model.read(body);
            if result.is_true() {
                kept.extend(model.name(item).value);
            }
            results.push(result);
        });
        match name {
            "all" => Reading::of(results.iter().all(Reading::is_true)),
            "exists" => Reading::of(results.iter().any(Reading::is_true)),
            "filter" => Reading::of(kept),
            "sortBy" if range.value.is_none() => Reading::maybe(None),
            "sortBy" => {
                let keys = results.into_iter().map(|key| key.value);
                reordering::sorted(keys.zip(range.items().iter().cloned()).collect())
            }
            _ => Reading::of(Value::from_iter(
                results.into_iter().filter_map(|result| result.value),
            )),
        }
    }
}
