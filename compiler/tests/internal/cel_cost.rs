//! The cost meter against the server's. Each expression is repeated until it passes the limit.

use super::assert_none;
use super::bench::{Bench, json_patch, policy, release, widget, yaml};
use crate::admission::{BuiltinPlugins, Policies, Request};
use crate::cel::EXPRESSION_LIMIT;
use crate::kubernetes::Feature;
use crate::object::Value;

const BODIES: [&str; 19] = [
    "o.words.all(a, o.words.exists(b, a == b))",
    "size(o.words.map(w, w + '-suffix')) > 0",
    "size(o.words.filter(w, w.startsWith('word-1'))) > 0",
    "[o.words.join()].all(text, o.words.all(w, text.startsWith(w) || !w.endsWith(text + text)))",
    "o.words.all(w, w in o.words && o.words.indexOf(w) >= 0)",
    "o.words.all(w, w.matches('^[a-z]+-[0-9]+$') && w.find('[0-9]+') != '')",
    "o.items.all(item, item.?deep.?value.orValue('') != 'x' && !has(item.nothing))",
    "size(o.items.transformList(i, item, has(item.name), \
     JSONPatch{op: 'add', path: '/a/' + string(i), value: {'k': item.name}})) > 0",
    "o.map.all(key, value, o.map[?key].hasValue() && key in o.map && value.contains('v'))",
    "size(o.map.transformMap(key, value, key != 'x', value.lowerAscii())) > 0",
    "size(o.words.transformMapEntry(i, w, {w: i})) > 0",
    "o.words.all(w, size(w.split('-')) == 2 && w.replace('-', '_').substring(1).trim() != '')",
    "o.words.map(w, w).join(',').split(',').exists_one(w, w == 'word-3')",
    "o.items.all(item, quantity(item.amount).isLessThan(quantity('1Ti')))",
    "sets.contains(o.words, o.words) && !(o.words + o.words).isSorted()",
    "o.words.all(w, '%s/%d'.format([w, 1]) != '' \
     && jsonpatch.escapeKey(w) != (w == '' ? 'a' : 'b'))",
    "o.words.all(w, !format.dns1123Label().validate(w).hasValue() && !isURL(w) && !isIP(w))",
    "o.words.all(w, [format.qualifiedName(), format.labelValue(), format.uuid(), format.date()]\
     .exists(f, !f.validate(w).hasValue() == false))",
    "o.words.all(w, [format.uri(), format.byte(), format.datetime(), format.uuid()]\
     .all(f, f.validate(w).hasValue()))",
];
/// For the releases that have the list extension.
const LIST_BODIES: [&str; 7] = [
    "size([o.words, o.words].flatten() + [[o.words]].flatten(3)) > 0",
    "size(o.words.distinct()) > 0",
    "size(o.words.sort()) > 0 && size(o.words.map(w, w + '')) > 0",
    "size(o.words.map(w, string(w)).sort() + lists.range(9).sort().map(n, '')) > 0",
    "size(o.items.sortBy(item, item.name)) > 0",
    "o.words.all(w, size([w].sortBy(word, string(word))) > 0)",
    "o.words.all(w, size(o.words.reverse().slice(2, 9)) > 0)",
];
/// How far the server's limit may be from ours, in percent.
const TOLERANCE: usize = 2;

/// The policy `p{index}` evaluates its body once for each of the object's `rounds`.
fn repeating_policy((index, body): (usize, &&str)) -> [Value; 2] {
    let value = format!("[object.spec.free].all(o, o.rounds.all(round, {body}))");
    let patch = format!("[JSONPatch{{op: 'add', path: '/spec/ready', value: {value}}}]");
    policy(&format!("p{index}"), "Fail", vec![json_patch(patch)])
}

fn twenty(item: fn(usize) -> String) -> String {
    (0..20).map(item).collect::<Vec<_>>().join(", ")
}

fn request(bench: &Bench, index: usize, rounds: usize) -> Request {
    let words = twenty(|n| format!("word-{n}"));
    let items = twenty(|n| format!("{{name: item-{n}, amount: {n}Mi, deep: {{value: a}}}}"));
    let entries = twenty(|n| format!("key-{n}: value-{n}"));
    let mut data = yaml(&format!(
        "{{words: [{words}], items: [{items}], map: {{{entries}}}}}"
    ));
    data.set("rounds", vec![Value::Int(0); rounds]);
    bench.request(widget(&format!("p{index}"), data))
}

fn server_admits(bench: &Bench, index: usize, rounds: usize) -> bool {
    bench
        .server
        .ask(&request(bench, index, rounds))
        .denial
        .is_none()
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_limit_is_reached_at_the_same_size() {
    let mut bench = Bench::start(BuiltinPlugins::Off);
    let mut bodies = BODIES.to_vec();
    if release().has(Feature::ExtendedListFunctions) {
        bodies.extend(LIST_BODIES);
    }
    let objects: Vec<Value> = bodies
        .iter()
        .enumerate()
        .flat_map(repeating_policy)
        .collect();
    bench.server.install(&objects).unwrap();
    let policies = Policies::load(&objects, release()).unwrap();
    let cluster = bench.cluster(&policies);
    let mut differences = Vec::new();
    for (index, body) in bodies.iter().enumerate() {
        let [ten, twenty] = [10, 20].map(|rounds| cluster.admit(&request(&bench, index, rounds)));
        let limit = (EXPRESSION_LIMIT * 10 / (twenty.peak_cost - ten.peak_cost)) as usize;
        let under = limit * (100 - TOLERANCE) / 100;
        let over = limit * (100 + TOLERANCE) / 100 + 1;
        if !server_admits(&bench, index, under) || server_admits(&bench, index, over) {
            let sizes: Vec<usize> = (1..limit * 8).collect();
            let theirs = sizes.partition_point(|rounds| server_admits(&bench, index, *rounds));
            differences.push(format!(
                "{body}\n  offline {limit} rounds pass, on the server {theirs}"
            ));
        }
    }
    assert_none(&differences, bodies.len());
}
