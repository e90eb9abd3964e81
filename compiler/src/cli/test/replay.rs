//! `admitc test --server`: sends each test's request to a real server, and fails the test if the
//! answer is not the offline one.

use crate::admission::BuiltinPlugins;
use crate::cli::terminal;
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::{GateSettings, Release};
use crate::project::{Builds, listed};
use crate::server::{Difference, Server, Verdict};
use crate::verify::{Suite, TestResult};

/// The server is compared with the answers for its own release, or else with the oldest's.
pub(super) fn on_server(gates: &GateSettings, builds: &mut Builds) -> Result<(), String> {
    let objects = builds.oldest.suites.iter().flat_map(|suite| &suite.objects);
    let mut server =
        Server::start_with_gates(builds.oldest.release, BuiltinPlugins::On, gates, objects)?;
    let releases: Vec<Release> = builds.iter().map(|build| build.release).collect();
    let mut later = builds.later.iter_mut();
    let build = later
        .find(|build| build.release == server.release())
        .unwrap_or(&mut builds.oldest);
    if releases != [server.release()] {
        let mut notice = format!(
            "the server is Kubernetes {}, and the policies are for {}",
            server.release(),
            listed(&releases)
        );
        if releases.len() > 1 {
            notice += &format!("; only the results for {} are compared", build.release);
        }
        terminal::tell(&(notice + "\n"));
    }
    for suite in &build.suites {
        let tests = build.tests.iter_mut();
        let tests: Vec<_> = tests.filter(|test| test.unit == suite.unit).collect();
        if !tests.is_empty() {
            replay_suite(&mut server, suite, tests)?;
        }
    }
    Ok(())
}

fn replay_suite(
    server: &mut Server,
    suite: &Suite,
    tests: Vec<&mut TestResult>,
) -> Result<(), String> {
    for scenario in tests.iter().filter_map(|test| test.scenario.as_ref()) {
        server.define(&scenario.catalog)?;
    }
    let installed = server.install(&suite.objects);
    for test in tests {
        // A test that could not be set up has failed already.
        let Some(scenario) = &test.scenario else {
            continue;
        };
        let verdict = match &installed {
            Ok(()) if scenario.request.options.time.is_some() => {
                Verdict::NotSent("it sets the time, and the server has its own clock")
            }
            Ok(()) => server.compare(&scenario.cluster(&suite.policies), &scenario.request)?,
            Err(refusal) => Verdict::Differs(Difference::in_setup(refusal.clone())),
        };
        record(test, verdict);
    }
    Ok(())
}

fn record(test: &mut TestResult, verdict: Verdict) {
    let name = &test.name.text;
    match verdict {
        Verdict::Same => {}
        Verdict::NotSent(reason) => {
            terminal::warn(&format!(
                "test {name:?} was not run on the server: {reason}"
            ));
        }
        Verdict::Differs(difference) => {
            let message = format!("test {name:?} has another result on the server");
            let help = "the server is right, so fix the rule or the sample; \
                        if it is more than a validation error, please report it";
            let failure = Diagnostic::new(Code::ServerDiffers, test.name.span, message);
            test.failures
                .push(failure.detail(difference.to_string()).help(help));
        }
    }
}
