//! Tests that drive the `admitc` binary. Those that need other programs are ignored, and `.ci/run`
//! runs them.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test's helpers fail by panicking"
)]
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    clippy::print_stdout,
    reason = "tests run the binary on files, and say which"
)]

mod absence;
mod amounts;
mod api_versions;
mod apply;
mod architecture;
mod by_release;
mod compile;
mod diagnostics;
mod docs;
mod findings;
mod fleet;
mod format;
mod gates;
mod import;
mod library;
mod life;
mod limits;
mod load;
mod lsp;
mod out_folder;
mod outputs;
mod real_tools;
mod released;
mod reuse;
mod rollout;
mod static_manifests;
mod support;
mod testing;
mod upgrades;
