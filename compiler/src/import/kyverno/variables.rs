//! Kyverno's `{{ variables }}`, and the JMESPath in them.

use jmespath::ast::{Ast, Comparator};

use super::functions;
use crate::import::Refusal;
use crate::import::code::{Expression, Precedence, list, list_of, record};
use crate::kubernetes::{Schema, Shape, builtin_schema};
use crate::object::Value;

/// Stands in text for a variable that was cut out, with its number.
const HOLE: &str = "admitc_hole_";
const MAX_QUERY_BYTES: usize = 2000;

#[derive(Clone)]
pub(super) struct Loop {
    pub(super) list: Expression,
    pub(super) item: Expression,
    pub(super) index: String,
}

#[derive(Clone)]
pub(super) struct Scope {
    /// `object`, or `pod` where the rule also covers controllers.
    pub(super) object: Expression,
    pub(super) loops: Vec<Loop>,
    pub(super) names: Vec<(String, Expression)>,
    holes: Vec<Expression>,
}

/// What a query has reached. Kyverno's own data is not an expression until a leaf of it is named.
#[derive(Clone)]
enum Reached {
    Top,
    Request,
    Images,
    /// The images of a list of containers.
    ImagesOf(Expression),
    /// The parts of one image reference.
    Image(Expression),
    Value(Expression),
}

fn text(path: &str) -> Expression {
    Expression::root(path, Some(Shape::String.into()))
}

impl Scope {
    pub(super) fn new(schema: Schema, covers_controllers: bool) -> Self {
        Self {
            object: Expression::root(
                if covers_controllers { "pod" } else { "object" },
                Some(schema),
            ),
            loops: Vec::new(),
            names: Vec::new(),
            holes: Vec::new(),
        }
    }

    pub(super) fn is_taken(&self, name: &str) -> bool {
        let built_in = [
            "object",
            "old",
            "params",
            "request",
            "namespace",
            "pod",
            "containers",
            "metadata",
            "spec",
            "data",
            "kind",
            "image",
            "i",
            "j",
            "k",
            "n",
            "in",
        ];
        built_in.contains(&name)
            || self.loops.iter().any(|each| each.item.text == name)
            || self.names.iter().any(|(_, value)| value.text == name)
    }

    /// The text with a stand-in for each variable, and a scope that knows their values.
    pub(super) fn cut(&self, text: &str) -> Result<(String, Scope), Refusal> {
        let (mut rest, mut scope) = (text.replace("\\{{", "\u{1}"), self.clone());
        while let Some(start) = rest.rfind("{{") {
            let length = rest[start..]
                .find("}}")
                .ok_or(format!("a `{{{{` is not closed in `{text:.80}`"))?;
            let value = scope.query(&rest[start + 2..start + length], None)?;
            rest.replace_range(
                start..start + length + 2,
                &format!("{HOLE}{}_", scope.holes.len()),
            );
            scope.holes.push(value);
        }
        if rest.contains("$(./") || rest.contains("$(../") {
            return Err("a `$(…)` reference has no equivalent; use a variable".to_owned());
        }
        Ok((rest.replace('\u{1}', "{{"), scope))
    }

    /// Text with stand-ins, as an expression. A lone variable keeps its type.
    fn filled(&self, text: &str) -> Expression {
        let mut pieces = Vec::new();
        for (index, piece) in text.split(HOLE).enumerate() {
            let (number, plain) = piece
                .split_once('_')
                .filter(|_| index > 0)
                .unwrap_or(("", piece));
            pieces.extend(
                number
                    .parse()
                    .ok()
                    .and_then(|number: usize| self.holes.get(number).cloned()),
            );
            pieces.extend((!plain.is_empty()).then(|| Expression::of(&plain.into())));
        }
        if pieces.len() == 1 {
            pieces.remove(0)
        } else {
            Expression::template(pieces)
        }
    }

    pub(super) fn text(&self, text: &str) -> Result<Expression, Refusal> {
        self.cut(text).map(|(text, scope)| scope.filled(&text))
    }

    /// A value with its variables filled in, for a place with this schema.
    pub(super) fn literal(
        &self,
        value: &Value,
        schema: Option<&Schema>,
    ) -> Result<Expression, Refusal> {
        Ok(match value {
            Value::String(written) => {
                match (self.text(written)?, schema.map(|schema| &schema.shape)) {
                    (number, Some(Shape::String))
                        if matches!(number.shape(), Shape::Int32 | Shape::Int64 | Shape::Bool) =>
                    {
                        Expression::template(vec![number])
                    }
                    (other, _) => other,
                }
            }
            Value::List(items) => {
                let items = items
                    .iter()
                    .map(|item| self.literal(item, schema.and_then(Schema::element)))
                    .collect::<Result<Vec<_>, _>>()?;
                items
                    .iter()
                    .map(|item| item.constant.clone())
                    .collect::<Option<Value>>()
                    .map_or_else(|| list(items), |constant| Expression::of(&constant))
            }
            Value::Map(map) => {
                let member = |(key, value): &(crate::object::Str, Value)| {
                    let name = key
                        .strip_prefix("+(")
                        .and_then(|rest| rest.strip_suffix(')'))
                        .unwrap_or(key);
                    if name.ends_with(')') || name.starts_with('$') {
                        return Err(format!(
                            "`{key}` cannot stand inside a value that is written whole"
                        ));
                    }
                    let key = self.text(name)?;
                    let written = key
                        .constant
                        .as_ref()
                        .map_or(format!("[{}]", key.text), |constant| {
                            constant.text().to_owned()
                        });
                    Ok((
                        written,
                        self.literal(value, schema.and_then(|schema| schema.member(name)))?,
                    ))
                };
                record(
                    map.entries()
                        .iter()
                        .filter(|(_, value)| !value.is_null())
                        .map(member)
                        .collect::<Result<Vec<_>, _>>()?,
                )
            }
            other => Expression::of(other),
        })
    }

    pub(super) fn query(
        &self,
        query: &str,
        input: Option<&Expression>,
    ) -> Result<Expression, Refusal> {
        let (query, scope) = if query.contains("{{") {
            self.cut(query)?
        } else {
            (query.to_owned(), self.clone())
        };
        if query.len() > MAX_QUERY_BYTES {
            return Err(format!(
                "a JMESPath expression is longer than the limit of {MAX_QUERY_BYTES} bytes"
            ));
        }
        let ast =
            jmespath::parse(&query).map_err(|_| format!("`{}` is not JMESPath", query.trim()))?;
        scope
            .value(&ast, &input.cloned().map_or(Reached::Top, Reached::Value))
            .map_err(|reason| format!("{reason}, in `{}`", query.trim()))
    }

    fn value(&self, ast: &Ast, current: &Reached) -> Result<Expression, Refusal> {
        if let Reached::Value(value) = self.reach(ast, current)? {
            Ok(value)
        } else {
            Err("Kyverno's own data cannot be used whole".to_owned())
        }
    }

    fn top(&self, name: &str) -> Result<Reached, Refusal> {
        let looped = |prefix: &str| {
            name.strip_prefix(prefix).and_then(|depth| {
                if depth.is_empty() {
                    self.loops.last()
                } else {
                    self.loops.get(depth.parse::<usize>().ok()?)
                }
            })
        };
        let account = |part: usize| {
            let user = text("request.userInfo.username");
            user.matches_glob("system:serviceaccount:*").choose(
                &text(&format!("{}.split(\":\")[{part}]", user.text)),
                &Expression::of(&"".into()),
            )
        };
        Ok(Reached::Value(
            match (
                self.names.iter().rfind(|(known, _)| known == name),
                looped("element"),
                looped("elementIndex"),
                name,
            ) {
                (Some((_, value)), ..) => value.clone(),
                (_, Some(each), ..) => each.item.clone(),
                (_, _, Some(each), _) => Expression::root(&each.index, Some(Shape::Int64.into())),
                (.., "request") => return Ok(Reached::Request),
                (.., "images") => return Ok(Reached::Images),
                (.., "serviceAccountNamespace") => account(2),
                (.., "serviceAccountName") => account(3),
                _ if name.starts_with(HOLE) => self.filled(name),
                _ => return Err(format!("the variable `{name}` is not known")),
            },
        ))
    }

    fn field(&self, owner: &Reached, name: &str) -> Result<Reached, Refusal> {
        let (key, string) = (self.filled(name), |function: &str, image: &Expression| {
            Expression::call(function, &[image], Shape::String)
        });
        Ok(Reached::Value(match (owner, name) {
            (Reached::Top, _) => return self.top(name),
            (Reached::Request, "object") => self.object.clone(),
            (Reached::Request, "oldObject") if self.object.text == "object" => {
                Expression::root("old", self.object.schema.clone())
            }
            (Reached::Request, "namespace" | "name" | "operation" | "subResource") => {
                text(&format!("request.{name}"))
            }
            (Reached::Request, "userInfo") => Expression::root(
                "request.userInfo",
                Some(builtin_schema("authentication.v1.UserInfo")),
            ),
            (Reached::Request, "kind" | "resource" | "requestKind" | "dryRun") => {
                Expression::root(&format!("request.{name}"), None)
            }
            (Reached::Images, _) => {
                let pod = if self.object.member("spec").member("containers").is_list() {
                    self.object.clone()
                } else {
                    Expression::root("pod", Some(builtin_schema("core.v1.Pod")))
                };
                return Ok(Reached::ImagesOf(pod.member("spec").member(name)));
            }
            (Reached::ImagesOf(containers), _) => {
                let named = || {
                    Ok::<_, Refusal>(
                        containers
                            .each("filter", |each| {
                                Ok::<_, Refusal>(each.member("name").compare("==", &key))
                            })?
                            .index(&Expression::of(&0.into())),
                    )
                };
                let container = self
                    .loops
                    .iter()
                    .find(|each| each.item.member("name").text == key.text)
                    .map_or_else(named, |each| Ok(each.item.clone()))?;
                return Ok(Reached::Image(container.member("image")));
            }
            (Reached::Image(image), "registry") => text(&format!("image({}).registry", image.text)),
            (Reached::Image(image), "digest") => text(&format!("image({}).digest", image.text)),
            (Reached::Image(image), "path" | "name" | "tag") => {
                string(&format!("image_{name}"), image)
            }
            // A controller's rule reads only these from the template.
            (Reached::Value(owner), "kind" | "apiVersion") if owner.text == "pod" => text(name),
            (Reached::Value(owner), "name" | "namespace") if owner.text == "pod.metadata" => {
                text(&format!("metadata.{name}"))
            }
            (Reached::Value(owner), _) => owner.index(&key),
            _ => return Err(format!("`{name}` is not available to a native policy")),
        }))
    }

    /// `[initContainers, containers][]` and the like.
    fn joined(&self, lists: Vec<Expression>) -> Result<Expression, Refusal> {
        let is_containers = |name: &str| {
            lists
                .iter()
                .any(|list| list.text.ends_with(&format!("spec.{name}")))
        };
        let schema = lists
            .iter()
            .find(|list| !list.text.ends_with("ephemeralContainers"))
            .and_then(|list| list.schema.clone());
        match lists.iter().all(Expression::is_list) {
            true if is_containers("containers")
                && is_containers("initContainers")
                && lists.iter().all(|list| list.text.ends_with("ontainers")) =>
            {
                Ok(Expression::root("containers", schema))
            }
            true => Ok(Expression::new(
                lists
                    .iter()
                    .map(|list| list.within(Precedence::Sum))
                    .collect::<Vec<_>>()
                    .join(" + "),
                Precedence::Sum,
                Shape::Any,
            )
            .with_schema(schema)),
            false => Err("only lists can be flattened together".to_owned()),
        }
    }

    fn projection(
        &self,
        source: &Ast,
        body: &Ast,
        current: &Reached,
    ) -> Result<Expression, Refusal> {
        let mapped = |list: &Expression, body: &Ast, wrap: &dyn Fn(&Expression) -> Reached| {
            list.each("map", |item| self.value(body, &wrap(item)))
        };
        if let Ast::ObjectValues { node, .. } = source
            && let Reached::ImagesOf(containers) = self.reach(node, current)?
        {
            return mapped(&containers, body, &|container| {
                Reached::Image(container.member("image"))
            });
        }
        let (list, plain) = (self.value(source, current)?, |item: &Expression| {
            Reached::Value(item.clone())
        });
        match body {
            Ast::Condition {
                predicate, then, ..
            } => mapped(
                &list.each("filter", |item| {
                    self.value(predicate, &plain(item))
                        .map(|test| functions::truthy(&test))
                })?,
                then,
                &plain,
            ),
            _ => mapped(&list, body, &plain),
        }
    }

    fn reach(&self, ast: &Ast, current: &Reached) -> Result<Reached, Refusal> {
        let value = |ast: &Ast| self.value(ast, current);
        let values = |asts: &[Ast]| asts.iter().map(value).collect::<Result<Vec<_>, _>>();
        Ok(Reached::Value(match ast {
            Ast::Identity { .. } => return Ok(current.clone()),
            Ast::Field { name, .. } => return self.field(current, name),
            Ast::Subexpr { lhs, rhs, .. } => match (&**lhs, &**rhs) {
                (_, Ast::MultiList { elements, .. }) if elements.is_empty() => {
                    return self.reach(lhs, current);
                }
                _ => return self.reach(rhs, &self.reach(lhs, current)?),
            },
            Ast::Literal { value, .. } => {
                match Value::from_json(&value.to_string()).map_err(|error| error.to_string())? {
                    Value::String(text) => self.filled(&text),
                    constant => Expression::of(&constant),
                }
            }
            Ast::Index { idx, .. } => {
                let list = value(&Ast::Identity { offset: 0 })?;
                list.index(&if *idx < 0 {
                    text(&format!("size({}) - {}", list.text, idx.unsigned_abs()))
                } else {
                    Expression::of(&(*idx).into())
                })
            }
            Ast::Flatten { node, .. } => match &**node {
                Ast::MultiList { elements, .. } => self.joined(values(elements)?)?,
                Ast::Subexpr { lhs, rhs, .. } if matches!(**rhs, Ast::MultiList { .. }) => self
                    .value(
                        &Ast::Flatten {
                            offset: 0,
                            node: rhs.clone(),
                        },
                        &self.reach(lhs, current)?,
                    )?,
                _ => Some(value(node)?)
                    .filter(|list| {
                        !list
                            .item_schema()
                            .is_some_and(|item| matches!(item.shape, Shape::List(..)))
                    })
                    .ok_or("a list of lists cannot be flattened; nest `foreach`")?,
            },
            Ast::ObjectValues { node, .. } => {
                let map = value(node)?;
                map.each("map", |key| Ok::<_, Refusal>(map.index(key)))?
                    .with_schema(map.item_schema().map(list_of))
            }
            Ast::Projection { lhs, rhs, .. } => self.projection(lhs, rhs, current)?,
            Ast::MultiList { elements, .. } => list(values(elements)?),
            Ast::Not { node, .. } => functions::truthy(&value(node)?).not(),
            Ast::And { lhs, rhs, .. } => match (functions::truthy(&value(lhs)?), value(rhs)?) {
                (test, other) if matches!(other.shape(), Shape::Bool) => {
                    Expression::all([test, other])
                }
                _ => return Err("`&&` gives a value here, and not a bool".to_owned()),
            },
            Ast::Or { lhs, rhs, .. } => functions::fallback(&value(lhs)?, &value(rhs)?),
            Ast::Comparison {
                comparator,
                lhs,
                rhs,
                ..
            } => {
                let operator = match comparator {
                    Comparator::Equal => "==",
                    Comparator::NotEqual => "!=",
                    Comparator::LessThan => "<",
                    Comparator::LessThanEqual => "<=",
                    Comparator::GreaterThan => ">",
                    Comparator::GreaterThanEqual => ">=",
                };
                match (value(lhs)?, value(rhs)?) {
                    (left, null) if null.constant == Some(Value::Null) => {
                        if operator == "==" {
                            left.has().not()
                        } else {
                            left.has()
                        }
                    }
                    (left, right) => left.compare(operator, &right),
                }
            }
            Ast::Function { name, args, .. } => functions::call(name, &values(args)?)?,
            _ => return Err("this form of JMESPath has no equivalent".to_owned()),
        }))
    }
}
