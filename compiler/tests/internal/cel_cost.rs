//! The cost meter against the server's. Each expression is repeated until it passes the limit.

use super::assert_none;
use super::bench::{Bench, VERSION, json_patch, policy, widget, yaml};
use crate::admission::Policies;
use crate::object::Value;

const BODIES: [&str; 18] = [
    "o.words.all(a, o.words.exists(b, a == b))",
    "size(o.words.map(w, w + '-suffix')) > 0",
    "size(o.words.filter(w, w.startsWith('word-1'))) > 0",
    "o.words.all(w, w in o.words && o.words.indexOf(w) >= 0)",
    "o.words.all(w, w.matches('^[a-z]+-[0-9]+$') && w.find('[0-9]+') != '')",
    "o.items.all(item, item.?deep.?value.orValue('') != 'x' && !has(item.nothing))",
    "size(o.items.transformList(i, item, has(item.name), JSONPatch{op: 'add', path: '/a/' + string(i), value: {'k': item.name}})) > 0",
    "o.map.all(key, value, o.map[?key].hasValue() && key in o.map && value.contains('v'))",
    "size(o.map.transformMap(key, value, key != 'x', value.lowerAscii())) > 0",
    "size(o.words.transformMapEntry(i, w, {w: i})) > 0",
    "o.words.all(w, size(w.split('-')) == 2 && w.replace('-', '_').substring(1).trim() != '')",
    "o.words.map(w, w).join(',').split(',').exists_one(w, w == 'word-3')",
    "o.items.all(item, quantity(item.amount).isLessThan(quantity('1Ti')))",
    "sets.contains(o.words, o.words) && !(o.words + o.words).isSorted()",
    "o.words.all(w, '%s/%d'.format([w, 1]) != '' && jsonpatch.escapeKey(w) != (w == '' ? 'a' : 'b'))",
    "o.words.all(w, !format.dns1123Label().validate(w).hasValue() && !isURL(w) && !isIP(w))",
    "o.words.all(w, [format.qualifiedName(), format.labelValue(), format.uuid(), format.date()].exists(f, !f.validate(w).hasValue() == false))",
    "o.words.all(w, [format.uri(), format.byte(), format.datetime(), format.uuid()].all(f, f.validate(w).hasValue()))",
];
/// How far the server's limit may be from ours, in percent.
const TOLERANCE: usize = 2;

#[test]
#[ignore = "needs kube-apiserver"]
fn the_limit_is_reached_at_the_same_size() {
    let mut bench = Bench::start(false);
    let repeated = |body| {
        format!(
            "[JSONPatch{{op: 'add', path: '/spec/ready', value: [object.spec.free].all(o, o.rounds.all(round, {body}))}}]"
        )
    };
    let objects: Vec<Value> = BODIES
        .iter()
        .enumerate()
        .flat_map(|(index, body)| {
            policy(
                &format!("p{index}"),
                "Fail",
                vec![json_patch(repeated(body))],
            )
        })
        .collect();
    bench.server.install(&objects).unwrap();
    let policies = Policies::load(&objects, VERSION).unwrap();
    let each = |line: fn(usize) -> String| (0..20).map(line).collect::<Vec<_>>().join(", ");
    let (words, items) = (
        each(|n| format!("word-{n}")),
        each(|n| format!("{{name: item-{n}, amount: {n}Mi, deep: {{value: a}}}}")),
    );
    let data = yaml(&format!(
        "{{words: [{words}], items: [{items}], map: {{{}}}}}",
        each(|n| format!("key-{n}: value-{n}"))
    ));
    let mut differences = Vec::new();
    for (index, body) in BODIES.iter().enumerate() {
        let request = |rounds: usize| {
            let mut data = data.clone();
            data.set("rounds", vec![Value::Int(0); rounds]);
            bench.request(widget(&format!("p{index}"), data))
        };
        let [few, more] = [10, 20]
            .map(|rounds| bench.cluster(&policies).admit(&request(rounds)).peak_cost as usize);
        let limit = crate::cel::EXPRESSION_LIMIT as usize * 10 / (more - few);
        let passes = |rounds: usize| bench.server.ask(&request(rounds)).denial.is_none();
        if !passes(limit * (100 - TOLERANCE) / 100) || passes(limit * (100 + TOLERANCE) / 100 + 1) {
            let sizes: Vec<usize> = (1..limit * 8).collect();
            differences.push(format!(
                "{body}\n  offline {limit} rounds pass, on the server {}",
                sizes.partition_point(|rounds| passes(*rounds))
            ));
        }
    }
    assert_none(&differences, BODIES.len());
}
