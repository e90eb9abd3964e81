//! A JMESPath query over Kyverno's data, as an expression.

use jmespath::ast::{Ast, Comparator};

use super::functions::{self, truthy};
use super::variables::{Foreach, RuleScope};
use crate::import::Refusal;
use crate::import::logic::ListMacro;
use crate::import::typed::{Typed, list_of};
use crate::kubernetes::{Shape, builtin_schema};
use crate::object::Value;
use crate::syntax::{BinaryOp, Expr};

/// The parser recurses, and so does the import.
const MAX_QUERY_BYTES: usize = 2000;

/// What a query has reached. Kyverno's own data is not an expression until a leaf of it is named.
#[derive(Clone)]
enum Reached {
    Top,
    Request,
    Images,
    /// The images of a list of containers.
    ImagesOf(Typed),
    /// The parts of one image reference.
    Image(Typed),
    Value(Typed),
}

impl Reached {
    fn into_value(self) -> Result<Typed, Refusal> {
        match self {
            Self::Value(value) => Ok(value),
            _ => Err("Kyverno's own data cannot be used whole".to_owned()),
        }
    }
}

impl RuleScope {
    /// The query starts at `input`, or else at Kyverno's variables.
    pub(super) fn query(&self, query: &str, input: Option<&Typed>) -> Result<Typed, Refusal> {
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
        let shown = query.trim();
        let ast = jmespath::parse(&query).map_err(|_| format!("`{shown}` is not JMESPath"))?;
        let start = input.cloned().map_or(Reached::Top, Reached::Value);
        let value = scope.value(&ast, &start);
        value.map_err(|reason| format!("{reason}, in `{shown}`"))
    }

    fn value(&self, ast: &Ast, current: &Reached) -> Result<Typed, Refusal> {
        self.reach(ast, current)?.into_value()
    }

    fn values(&self, asts: &[Ast], current: &Reached) -> Result<Vec<Typed>, Refusal> {
        asts.iter().map(|ast| self.value(ast, current)).collect()
    }

    fn reach(&self, ast: &Ast, current: &Reached) -> Result<Reached, Refusal> {
        match ast {
            Ast::Identity { .. } => Ok(current.clone()),
            Ast::Field { name, .. } => self.field(current, name),
            Ast::Subexpr { lhs, rhs, .. } => {
                let owner = self.reach(lhs, current)?;
                match &**rhs {
                    Ast::MultiList { elements, .. } if elements.is_empty() => Ok(owner),
                    _ => self.reach(rhs, &owner),
                }
            }
            _ => self.computed(ast, current).map(Reached::Value),
        }
    }

    /// The forms that are more than a step along a path.
    fn computed(&self, ast: &Ast, current: &Reached) -> Result<Typed, Refusal> {
        Ok(match ast {
            Ast::Literal { value, .. } => match Value::from_json(&value.to_string()) {
                Ok(Value::String(text)) => self.filled(&text),
                Ok(constant) => Typed::of(&constant),
                Err(error) => return Err(error.to_string()),
            },
            Ast::Index { idx, .. } => {
                let list = current.clone().into_value()?;
                match i64::from(*idx) {
                    position @ 0.. => list.index(&Typed::int(position)),
                    negative => list.index_from_end(-negative),
                }
            }
            Ast::Flatten { node, .. } => self.flattened(node, current)?,
            Ast::ObjectValues { node, .. } => {
                let map = self.value(node, current)?;
                let schema = map.item_schema().map(|item| list_of(Some(item)).into());
                let values = map.each(ListMacro::Map, |key| map.index(key));
                values.with_schema(schema)
            }
            Ast::Projection { lhs, rhs, .. } => self.projection(lhs, rhs, current)?,
            Ast::MultiList { elements, .. } => Typed::list(self.values(elements, current)?),
            Ast::Not { node, .. } => truthy(&self.value(node, current)?).not(),
            Ast::And { lhs, rhs, .. } => {
                let first = truthy(&self.value(lhs, current)?);
                let second = self.value(rhs, current)?;
                if !matches!(second.shape(), Shape::Bool) {
                    return Err("`&&` gives a value here, and not a bool".to_owned());
                }
                Typed::all([first, second])
            }
            Ast::Or { lhs, rhs, .. } => {
                functions::fallback(&self.value(lhs, current)?, &self.value(rhs, current)?)
            }
            Ast::Comparison {
                comparator,
                lhs,
                rhs,
                ..
            } => comparison(
                &self.value(lhs, current)?,
                comparator,
                &self.value(rhs, current)?,
            ),
            Ast::Function { name, args, .. } => {
                functions::call(name, &self.values(args, current)?)?
            }
            _ => return Err("this form of JMESPath has no equivalent".to_owned()),
        })
    }

    fn field(&self, owner: &Reached, name: &str) -> Result<Reached, Refusal> {
        let found = match owner {
            Reached::Top => return self.top(name),
            Reached::Request => self.request_field(name).map(Reached::Value),
            Reached::Images => Some(Reached::ImagesOf(self.pod().member("spec").member(name))),
            Reached::ImagesOf(containers) => {
                let container = self.container(containers, &self.filled(name));
                Some(Reached::Image(container.member("image")))
            }
            Reached::Image(image) => image_part(image, name).map(Reached::Value),
            Reached::Value(owner) => Some(Reached::Value(self.object_field(owner, name))),
        };
        found.ok_or_else(|| format!("`{name}` is not available to a native policy"))
    }

    fn top(&self, name: &str) -> Result<Reached, Refusal> {
        if let Some((_, value)) = self.names.iter().rfind(|(known, _)| known == name) {
            return Ok(Reached::Value(value.clone()));
        }
        if let Some(foreach) = self.named_loop(name, "element") {
            return Ok(Reached::Value(foreach.each.item.clone()));
        }
        if let Some(foreach) = self.named_loop(name, "elementIndex") {
            let index = Typed::shaped(Expr::variable(foreach.index), Shape::Int64);
            return Ok(Reached::Value(index));
        }
        Ok(match name {
            "request" => Reached::Request,
            "images" => Reached::Images,
            "serviceAccountNamespace" => Reached::Value(service_account_part(2)),
            "serviceAccountName" => Reached::Value(service_account_part(3)),
            _ if self.starts_with_stand_in(name) => Reached::Value(self.filled(name)),
            _ => return Err(format!("the variable `{name}` is not known")),
        })
    }

    /// `element` is of the innermost loop, and `element0` of the outermost.
    fn named_loop(&self, name: &str, prefix: &str) -> Option<&Foreach> {
        match name.strip_prefix(prefix)? {
            "" => self.loops.last(),
            depth => self.loops.get(depth.parse::<usize>().ok()?),
        }
    }

    fn request_field(&self, name: &str) -> Option<Typed> {
        let schema = match name {
            "object" => return Some(self.object.clone()),
            "oldObject" if self.object.is_path("object") => {
                return Some(Typed::variable("old", self.object.schema.clone()));
            }
            "namespace" | "name" | "operation" | "subResource" => Some(Shape::String.into()),
            "userInfo" => Some(builtin_schema("authentication.v1.UserInfo")),
            "kind" | "resource" | "requestKind" | "dryRun" => None,
            _ => return None,
        };
        Some(Typed::new(Expr::variable("request").field(name), schema))
    }

    fn object_field(&self, owner: &Typed, name: &str) -> Typed {
        // In a controller's rule these are the controller's own, and the rest is its template's.
        let own = match name {
            "kind" | "apiVersion" if owner.is_path("pod") => Expr::variable(name),
            "name" | "namespace" if owner.is_path("pod.metadata") => {
                Expr::variable("metadata").field(name)
            }
            _ => return owner.index(&self.filled(name)),
        };
        Typed::shaped(own, Shape::String)
    }

    /// The object if it is a Pod, and else its template.
    fn pod(&self) -> Typed {
        if self.object.member("spec").member("containers").is_list() {
            self.object.clone()
        } else {
            Typed::variable("pod", Some(builtin_schema("core.v1.Pod")))
        }
    }

    /// The container of this name, which is usually the item of a loop.
    fn container(&self, containers: &Typed, name: &Typed) -> Typed {
        let mut items = self.loops.iter().map(|foreach| &foreach.each.item);
        if let Some(item) = items.find(|item| item.member("name") == *name) {
            return item.clone();
        }
        let named = containers.each(ListMacro::Filter, |each| each.member("name").equals(name));
        named.index(&Typed::int(0))
    }

    /// `source[]`.
    fn flattened(&self, source: &Ast, current: &Reached) -> Result<Typed, Refusal> {
        match source {
            Ast::MultiList { elements, .. } => joined(self.values(elements, current)?),
            Ast::Subexpr { lhs, rhs, .. } if matches!(**rhs, Ast::MultiList { .. }) => {
                self.flattened(rhs, &self.reach(lhs, current)?)
            }
            _ => {
                let list = self.value(source, current)?;
                match list.item_schema().map(|item| item.shape) {
                    Some(Shape::List(..)) => {
                        Err("a list of lists cannot be flattened; nest `foreach`".to_owned())
                    }
                    _ => Ok(list),
                }
            }
        }
    }

    fn projection(&self, source: &Ast, body: &Ast, current: &Reached) -> Result<Typed, Refusal> {
        if let Ast::ObjectValues { node, .. } = source
            && let Reached::ImagesOf(containers) = self.reach(node, current)?
        {
            return containers.try_each(ListMacro::Map, |container| {
                self.value(body, &Reached::Image(container.member("image")))
            });
        }
        let list = self.value(source, current)?;
        let Ast::Condition {
            predicate, then, ..
        } = body
        else {
            return self.mapped(&list, body);
        };
        let filtered = list.try_each(ListMacro::Filter, |item| {
            let test = self.value(predicate, &Reached::Value(item.clone()));
            test.map(|test| truthy(&test))
        })?;
        self.mapped(&filtered, then)
    }

    fn mapped(&self, list: &Typed, body: &Ast) -> Result<Typed, Refusal> {
        list.try_each(ListMacro::Map, |item| {
            self.value(body, &Reached::Value(item.clone()))
        })
    }
}

/// One part of `system:serviceaccount:NAMESPACE:NAME`. Empty for other users.
fn service_account_part(position: i64) -> Typed {
    let user = Typed::text_at("request.userInfo.username");
    let parts = user.method("split", &[&Typed::text(":")], functions::list_of_texts());
    let is_account = user.matches_glob("system:serviceaccount:*");
    is_account.choose(&parts.index(&Typed::int(position)), &Typed::text(""))
}

fn image_part(image: &Typed, name: &str) -> Option<Typed> {
    let helper = match name {
        "registry" | "digest" => {
            let part = Expr::call("image", vec![image.into()]).field(name);
            return Some(Typed::shaped(part, Shape::String));
        }
        "path" => "image_path",
        "name" => "image_name",
        "tag" => "image_tag",
        _ => return None,
    };
    Some(Typed::call(helper, &[image], Shape::String))
}

fn comparison(left: &Typed, comparator: &Comparator, right: &Typed) -> Typed {
    let op = match comparator {
        Comparator::Equal => BinaryOp::Equal,
        Comparator::NotEqual => BinaryOp::NotEqual,
        Comparator::LessThan => BinaryOp::Less,
        Comparator::LessThanEqual => BinaryOp::LessOrEqual,
        Comparator::GreaterThan => BinaryOp::Greater,
        Comparator::GreaterThanEqual => BinaryOp::GreaterOrEqual,
    };
    match (op, &right.constant) {
        (BinaryOp::Equal, Some(Value::Null)) => left.has().not(),
        (_, Some(Value::Null)) => left.has(),
        _ => left.compare(op, right),
    }
}

/// `[initContainers, containers][]` and the like.
fn joined(lists: Vec<Typed>) -> Result<Typed, Refusal> {
    // Ephemeral containers have a type of their own, which the others would not fit.
    let typical = lists
        .iter()
        .find(|list| list.last_name() != Some("ephemeralContainers"));
    let schema = typical.and_then(|list| list.schema.clone());
    let whole = if !lists.iter().all(Typed::is_list) {
        None
    } else if are_all_containers(&lists) {
        Some(Typed::variable("containers", None))
    } else {
        lists
            .into_iter()
            .reduce(|run, list| run.concatenated(&list))
    };
    let whole = whole.ok_or("only lists can be flattened together")?;
    Ok(whole.with_schema(schema))
}

fn are_all_containers(lists: &[Typed]) -> bool {
    let in_spec = lists
        .iter()
        .filter(|list| list.owner_name() == Some("spec"));
    let names: Vec<&str> = in_spec.filter_map(Typed::last_name).collect();
    names.contains(&"containers")
        && names.contains(&"initContainers")
        && lists.iter().all(Typed::is_container_list)
}
