//! The server's time for five policies, with 500 exceptions and with none.

use admitc::internals::Server;

use crate::measure::{Folder, median};
use crate::{lines, row, time_per_request};

const POLICIES: usize = 5;
const EXCEPTIONS: usize = 500;

/// No Pod has the image `none`.
fn policies(refused_image: &str) -> String {
    let policy = |number| {
        format!(
            "policy p{number} {{ match Pod for c in containers {{ require image: \
             !c.image.matches({refused_image:?}) else f\"{{c.image}} is refused\" }} }}\n"
        )
    };
    (0..POLICIES).map(policy).collect()
}

fn writing_policies() -> String {
    let policy = |number| {
        format!(
            "policy p{number} {{ match Pod for c in containers {{ \
             set metadata.annotations[\"p{number}.\" + c.name] = c.image }} }}\n"
        )
    };
    (0..POLICIES).map(policy).collect()
}

/// They have three shapes. Only the last of each policy excuses the Pods.
fn exceptions(namespace_of: fn(usize) -> String) -> String {
    let exception = |number: usize| {
        let (namespace, lines) = match number % 3 {
            _ if number >= EXCEPTIONS - POLICIES => (
                "default".to_owned(),
                "when c.name.startsWith(\"part-\")".to_owned(),
            ),
            0 => (
                namespace_of(number),
                format!("select objects \"app=a{number}\""),
            ),
            1 => (
                namespace_of(number),
                format!("when c.name.startsWith(\"c{number}\")"),
            ),
            _ => (
                namespace_of(number),
                format!(
                    "when c.image == \"i:{number}\" until \"{}-01-01\"",
                    2500 + number
                ),
            ),
        };
        let policy = number % POLICIES;
        format!("except p{policy}/image {{ namespaces {namespace:?} {lines} because \"a\" }}\n")
    };
    (0..EXCEPTIONS).map(exception).collect()
}

pub(crate) fn measure(folder: &Folder) {
    let spread = exceptions(|number| format!("team-{}", number % 101));
    let together = exceptions(|_| "default".to_owned());
    // In a namespace that no Pod is in, so that all the writes still happen.
    let of_writes = spread.replace("/image", "").replace("default", "other");
    let sets = [
        policies("^none$"),
        policies("^none$") + &spread,
        policies(".") + &spread,
        policies(".") + &together,
        writing_policies(),
        writing_policies() + &of_writes,
    ];
    let sets = sets.map(|rules| {
        folder.write("exceptions.admit", [rules]);
        folder.output("admitc compile --kubernetes 1.34 exceptions.admit")
    });
    let mut server = Server::start().unwrap();
    let sample: Vec<String> = lines(300, 1).collect();
    let mut time = |policies: &String| {
        let time = time_per_request(&mut server, policies, &sample);
        assert_eq!(server.admit(&sample[..20], 1).unwrap(), 20);
        time
    };
    let rounds: Vec<[f64; 6]> = (0..5).map(|_| sets.each_ref().map(&mut time)).collect();
    let [plain, passing, excused, crowded, writing, with_exceptions] =
        std::array::from_fn(|set| median(rounds.iter().map(|round| round[set] * 1e3)));
    let measures = [
        (
            "The server's time with 500 exceptions, against none, for Pods that break no rule",
            passing,
            plain,
        ),
        (
            "The same for Pods that break all five and are excused",
            excused,
            plain,
        ),
        (
            "The same with all 500 in the Pods' own namespace",
            crowded,
            plain,
        ),
        (
            "The same for five policies that write",
            with_exceptions,
            writing,
        ),
    ];
    for (measure, ours, plain) in measures {
        let figures = format!("{ours:.1} against {plain:.1} ms a request");
        row(measure, format!("{:.2}×", ours / plain), figures);
    }
}
