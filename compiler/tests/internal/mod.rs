//! Checks against things that share no code with what they check: a reference model, the CEL
//! specification's cases, a real kube-apiserver, and the policy plugins of later releases.
//! `ADMITC_SCALE` multiplies the number of random cases.

mod bench;
mod cel_answers;
mod cel_cost;
mod cel_server;
mod cel_spec;
mod files;
mod formatting;
mod grammar;
mod install_server;
mod ir;
mod judge;
mod life_cycle;
mod model;
mod objects_server;
mod patches_server;
mod pod_security;
mod printing;
mod programs;
mod textproto;

fn scaled(count: usize) -> usize {
    count * std::env::var("ADMITC_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn assert_none(differences: &[String], total: usize) {
    let shown = differences
        .iter()
        .take(40)
        .map(|text| format!("{text:.1500}"))
        .collect::<Vec<_>>()
        .join("\n\n");
    assert!(
        differences.is_empty(),
        "{shown}\n\n{} of {total} differ",
        differences.len()
    );
    println!("{total} cases agree");
}
