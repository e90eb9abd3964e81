//! Objects that hold amounts, and expressions about them with their values.

pub(super) const CRD: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tanks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Tank, plural: tanks}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: &quantity
                  x-kubernetes-int-or-string: true
                  nullable: true
                  pattern: '^[+-]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$'
                sizes: {type: array, items: *quantity}
                odd: {type: array, items: *quantity}
                q: {type: object, additionalProperties: *quantity}
                hard: {type: object, additionalProperties: *quantity}
                soft: {type: object, additionalProperties: *quantity}
                disks:
                  type: array
                  items: {type: object, properties: {class: {type: string}, size: *quantity}}
                surge: {x-kubernetes-int-or-string: true}
                cpu: {x-kubernetes-int-or-string: true}
                storage: {type: string}
                text: {type: object, additionalProperties: {type: string}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                count: {type: integer}
                ratio: {type: number}
                unset: {type: number}
                ratios: {type: array, items: {type: number, nullable: true}}
                none: {type: array, items: {type: number}}
                words: {type: array, items: {type: string, nullable: true}}
"#;

pub(super) const TANK: &str = r#"
apiVersion: example.com/v1
kind: Tank
metadata: {name: t}
spec:
  size: 1.5Gi
  sizes: [900Mi, null, 64Gi, 2, 100Ti]
  odd: [1Gi, "1e1.5"]
  q: {milli: 1m, cpu: 700m, three: 2100m, whole: 1000m, int: 4, zero: "0", peta: 1Pi, ten: 10P,
      huge: "1e400", nan: "0e400", minus: -1500m, nano: 5n, gig: 1Gi}
  hard: {memory: 1Gi, cpu: 1, gpu: null}
  soft: {memory: 1024Mi, cpu: 1000m, gpu: null}
  disks: [{class: a, size: 1024Mi}, {class: b, size: null}]
  surge: 100%
  cpu: 500m
  storage: 100Gi
  text: {big: 100Gi, max: 16Gi, typo: 100GB, nine: "9", ten: "10", word: abc, half: 50%,
         day: "2026-01-31", later: "2026-02-01", list: "64Gi, 900Mi", version: 1.2.3,
         newer: v1.10.0, hours: 24h, seconds: 10s, brief: 9s, minutes: 45m}
  free: {big: 100Gi, small: 2Gi, int: 3, half: 0.5, map: {a: 1}, numbers: [1, 0.5, null], ints: [1, 2],
         amounts: [900Mi, 64Gi, 1], words: [b, a], mixed: [a, 1, {}, [], true],
         limits: {memory: 1024Mi, cpu: 1.0, gpu: null}}
  count: 3
  ratio: 2
  ratios: [null, 0, 0.5, 2]
  none: []
  words: [null, a, b, null]
"#;

pub(super) const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  initContainers: [{name: bare, image: a}]
  containers:
    - name: a
      image: a
      resources: {limits: {cpu: 1500m, memory: 1Gi}, requests: {cpu: '1.5', memory: '1073741824'}}
    - name: b
      image: a
      resources: {limits: {cpu: '6', memory: 64Gi}, requests: {cpu: 100m, memory: 900Mi}}
";

/// Expressions about `TANK`, and how each is interpolated. `q` is `spec.q`.
pub(super) const ARITHMETIC: &[(&str, &str)] = &[
    ("spec.size + '512Mi'", "2Gi"),
    ("'512Mi' + spec.size", "2Gi"),
    ("spec.size - q.gig", "512Mi"),
    ("q.gig - spec.size", "-512Mi"),
    ("-q.cpu", "-700m"),
    ("q.cpu + 1", "1700m"),
    ("q.cpu + 0.3", "1"),
    ("q.peta + q.milli", "1125899906842624.001"),
    ("q.peta - q.milli", "1125899906842623.999"),
    ("q.milli - q.peta", "-1125899906842623.999"),
    ("q.gig - q.gig", "0"),
    ("q.gig + '1G'", "2073741824"),
    ("spec.size * 2", "3Gi"),
    ("10 * spec.size", "15Gi"),
    ("spec.size * spec.count", "4608Mi"),
    ("spec.size * spec.ratio", "3Gi"),
    ("spec.size * spec.free.half", "768Mi"),
    ("spec.size * 0", "0"),
    ("spec.size * -2", "-3Gi"),
    ("q.cpu * 1.1", "770m"),
    ("q.cpu * 30", "21"),
    ("q.gig * 0.8", "858993459.2"),
    ("q.peta * 64", "64Pi"),
    ("q.peta * 1.5", "1536Ti"),
    ("q.ten * 0.7", "7P"),
    ("q.peta / 1024", "1Ti"),
    ("q.milli / 2", "0.0005"),
    ("q.milli / -2", "-0.0005"),
    ("q.whole / 3", "0.333333333"),
    ("q.three / 0.7", "3"),
    ("q.gig / (spec.count - 3)", "absent"),
    ("q.gig / (spec.ratio - 2)", "absent"),
    ("q.three / q.cpu", "3"),
    ("q.three / q.cpu <= 3", "true"),
    ("spec.size / '1Gi' * 100", "150"),
    ("q.gig / q.zero", "absent"),
    ("q.huge / q.huge", "1"),
    ("q.huge * 5", "9E"),
    ("q.peta * 9223372036854775807", "9E"),
    ("q.nan * 5", "0"),
    ("q.missing * 2", "absent"),
    ("quantity('1Gi') * 3 + '1Gi'", "4Gi"),
    ("'1Gi' + '256Mi'", "1280Mi"),
    ("'1Gi' / 4", "256Mi"),
    ("spec.size + spec.text.max", "17920Mi"),
    ("spec.size + spec.text.max > '17Gi'", "true"),
    ("spec.size + spec.text.word", "1.5Giabc"),
    ("spec.size + spec.text.word > '0'", "false"),
    ("spec.size + f'{spec.count}Gi'", "4608Mi"),
    ("spec.free.small + '1Gi'", "3Gi"),
    ("'at most ' + spec.size", "at most 1.5Gi"),
    ("spec.size * 2 + ' in all'", "3Gi in all"),
    ("spec.size + '-' + spec.size", "1.5Gi-1.5Gi"),
    ("q.missing ?? spec.size * 2", "3Gi"),
    ("q.missing * 2 ?? '1Gi'", "1Gi"),
    ("q.missing * 2 ?? 'none'", "none"),
    ("spec.count > 1 ? q.gig * 2 : q.cpu", "2Gi"),
    ("{ a: q.gig * 2 }.a + q.gig", "3Gi"),
    ("[q.gig * 2, '1Gi'].join(',')", "2Gi,1Gi"),
    // The server's own `add` would change `x`.
    ("[quantity(spec.size)].map(x, x + x + x)[0]", "4608Mi"),
    ("[quantity(spec.size)].all(x, x.add(x) > x)", "true"),
];

pub(super) const CONVERSIONS: &[(&str, &str)] = &[
    ("int(q.milli)", "1"),
    ("int(q.nano)", "1"),
    ("int(q.whole)", "1"),
    ("int(q.int)", "4"),
    ("int(q.minus)", "-2"),
    ("int(q.zero)", "0"),
    ("int(spec.size)", "1610612736"),
    ("int(q.peta)", "1125899906842624"),
    ("int(q.peta + q.milli)", "1125899906842625"),
    ("int(q.huge)", "9000000000000000000"),
    ("int('1Ki')", "1024"),
    ("uint(q.three)", "3"),
    ("double(q.cpu)", "0.7"),
    ("double(q.peta) == 1125899906842624.0", "true"),
    ("double(q.nan)", "0"),
    ("string(q.cpu * 2)", "1400m"),
    ("f'{q.gig / \"1Ki\"}'", "1048576"),
    ("f'{double(q.gig) * -1000.0}'", "-1073741824000"),
    ("f'{double(q.gig) + 0.25}'", "1073741824.25"),
    ("f'{double(q.ten) * 1000.0}'", "1e+19"),
    (
        "f'{double(q.cpu)} {spec.ratio} {2000000.0}'",
        "0.7 2 2000000",
    ),
    ("f'{double(q.missing)}'", "absent"),
    ("string(q.gig / '1Ki')", "1.048576e+06"),
    ("q.whole.isInteger()", "true"),
    ("q.cpu.isInteger()", "false"),
    ("q.peta.asInteger()", "1125899906842624"),
    ("spec.size.asInteger()", "1610612736"),
    ("q.cpu.asInteger()", "absent"),
];

pub(super) const COLLECTIONS: &[(&str, &str)] = &[
    ("spec.sizes.max()", "100Ti"),
    ("spec.sizes.min()", "2"),
    ("spec.sizes.sum() - 2", "104924036Mi"),
    ("spec.sizes.isSorted()", "false"),
    ("spec.sizes.indexOf('65536Mi')", "2"),
    ("spec.sizes.lastIndexOf(q.gig)", "-1"),
    ("'65536Mi' in spec.sizes", "true"),
    ("q.gig * 64 in spec.sizes", "true"),
    ("spec.odd.sum()", "absent"),
    ("spec.sizes.filter(s, s < '1').sum()", "0"),
    ("spec.sizes.filter(s, s < '1').max()", "absent"),
    ("[q.peta, q.milli, q.cpu].sum()", "1125899906842624.701"),
    ("[q.huge, q.huge].sum() > '1E'", "true"),
    ("[q.peta, q.peta + q.milli].max() > q.peta", "true"),
    ("[q.nan, q.milli, q.huge].max()", "1e400"),
    ("[q.cpu - q.whole, 0].max()", "0"),
    ("[q.milli, q.cpu, '1', 2, q.gig].isSorted()", "true"),
    ("['900Mi', '1Gi'].max()", "1Gi"),
    ("q.map(k, q[k]).min()", "-1500m"),
    ("sets.contains(spec.sizes, ['65536Mi', '2000m'])", "true"),
    ("sets.contains(['1Gi'], spec.sizes)", "false"),
    ("sets.intersects(['65536Mi'], spec.sizes)", "true"),
    ("sets.equivalent([q.gig, q.whole], ['1024Mi', 1])", "true"),
    ("spec.hard == spec.soft", "true"),
    ("spec.free.limits == spec.hard", "true"),
    ("spec.free.big == spec.hard", "false"),
    ("spec.free.mixed == spec.sizes", "false"),
    ("[q.missing * 2, q.cpu * 2, q.gig * 2][0]", "1400m"),
    ("[[q.cpu * 2][0], [q.gig * 2].last()].sum() > '2Gi'", "true"),
    ("[q.cpu * 2][1] ?? q.gig * 2", "2Gi"),
    (
        "semver(spec.text.version) == semver(spec.text['version'] + '')",
        "true",
    ),
    ("spec.hard != spec.q", "true"),
    ("[q.gig, q.whole] == ['1024Mi', 1]", "true"),
    ("[q.gig * 2] == ['2048Mi']", "true"),
    ("[q.gig, q.whole] == ['1', '1Gi']", "false"),
    ("{ class: 'a', size: '1Gi' } in spec.disks", "true"),
    ("{ class: 'b', size: '1Gi' } in spec.disks", "false"),
    ("spec.disks[0] == spec.disks[1]", "false"),
];

pub(super) const UNTYPED: &[(&str, &str)] = &[
    ("spec.free.big <= '16Gi'", "false"),
    ("spec.free.small <= '16Gi'", "true"),
    ("spec.free.int <= '16Gi'", "true"),
    ("spec.free.map <= '16Gi'", "false"),
    ("spec.free.small < spec.free.big", "true"),
    ("spec.free.half < spec.free.int", "true"),
    ("spec.free.half < 1", "true"),
    ("spec.free.int > 2.5", "true"),
    ("spec.free.int < q.int", "true"),
    ("spec.cpu < 1", "true"),
    ("spec.surge <= '50%'", "false"),
    ("spec.surge > '50%'", "true"),
    ("spec.surge > spec.text.half", "true"),
    ("spec.storage <= '16Gi'", "false"),
    ("spec.storage <= f'{spec.count}Gi'", "false"),
    ("spec.storage <= spec.text.max", "false"),
    ("spec.text.big <= (spec.text.unset ?? '16Gi')", "false"),
    ("spec.text.typo <= spec.text.max", "false"),
    ("spec.text.nine < spec.text.ten", "true"),
    ("spec.text.nine < '10'", "true"),
    ("spec.text.day < spec.text.later", "true"),
    ("spec.text.day > '2025'", "true"),
    ("spec.text.word < 'b'", "true"),
    ("spec.text.hours > '30m'", "true"),
    ("spec.text.hours <= '30m'", "false"),
    ("spec.text.seconds <= '30m'", "true"),
    ("spec.text.minutes <= '30m'", "false"),
    ("spec.text.nine <= '30m'", "false"),
    ("spec.text.seconds < (spec.text.unset ?? '1m')", "true"),
    ("spec.text.brief < spec.text.seconds", "true"),
    ("spec.text.minutes < spec.text.hours", "true"),
    ("spec.text.version < spec.text.newer", "true"),
    ("spec.text.newer < spec.text.version", "false"),
    (
        "spec.free.limits.exists(k, spec.free.limits[k] > '16Mi')",
        "true",
    ),
    (
        "spec.free.limits.map(k, spec.free.limits[k]).max()",
        "1024Mi",
    ),
    (
        "spec.free.ints.exists(k, spec.free.ints[k] > '16Mi')",
        "false",
    ),
    ("spec.free.limits.exists(k, k.startsWith('mem'))", "true"),
    ("spec.free.words.exists(k, k == 'a')", "true"),
    ("[spec.text.big, spec.text.max].max()", "100Gi"),
    ("[spec.text.day, spec.text.later].max()", "2026-02-01"),
    ("spec.text.list.split(',').map(s, s.trim()).max()", "64Gi"),
    ("spec.free.amounts.max()", "64Gi"),
    ("spec.free.amounts.sum() > '64Gi'", "true"),
    ("spec.free.numbers.sum()", "1.5"),
    ("spec.free.ints.sum() + 1", "4"),
    ("spec.free.words.min()", "a"),
    ("spec.free.mixed.max()", "absent"),
    ("spec.free.mixed.sum()", "absent"),
    ("spec.free.map.sum()", "absent"),
    ("double(spec.free.int) / 2.0", "1.5"),
    ("spec.free.int * 0.5", "1.5"),
];

pub(super) const NUMBERS: &[(&str, &str)] = &[
    ("spec.ratios.sum()", "2.5"),
    ("spec.none.sum() + 0.5", "0.5"),
    ("spec.ratios.max() * 0.25", "0.5"),
    ("spec.ratios.min() + 0.5", "0.5"),
    ("spec.ratios.isSorted()", "true"),
    ("spec.ratios.first()", "absent"),
    ("spec.ratios.last() / 4.0", "0.5"),
    ("(spec.ratio ?? 1.0) * 0.25", "0.5"),
    ("(spec.unset ?? spec.ratio) / 4", "0.5"),
    ("(spec.unset ?? 1) * 0.5", "0.5"),
    ("(spec.count > 1 ? spec.ratio : 1.0) / 4.0", "0.5"),
    ("-(spec.ratio ?? 1.0) * 0.25", "-0.5"),
    ("[spec.ratio, 0.5].sum()", "2.5"),
    ("[spec.ratio, 0.5].max() / 4.0", "0.5"),
    ("[0.5, spec.ratio].map(r, r * 2.0).sum()", "5"),
    ("(spec.none + spec.ratios).map(r, r / 4.0).max()", "0.5"),
    ("([0.5] + spec.ratios).map(r, r / 4.0).max()", "0.5"),
    ("(spec.ratios ?? [1.0]).sum()", "2.5"),
    ("(spec.ratio - 2) / (spec.ratio - 2) < 1.0", "false"),
    ("spec.words.first()", "absent"),
    ("spec.words.last()", "absent"),
    ("spec.words.max()", "b"),
    ("spec.words.isSorted()", "true"),
    ("spec.words.join('-')", "a-b"),
];

/// Expressions about `POD`. `a` and `b` are its containers' resources.
pub(super) const PODS: &[(&str, &str)] = &[
    ("containers.map(c, c.resources.limits.memory).sum()", "65Gi"),
    ("containers.map(c, c.resources.requests.cpu).sum()", "1600m"),
    ("containers.map(c, c.resources.limits.cpu ?? 0).min()", "0"),
    ("containers.map(c, c.resources.limits.cpu * 2).max()", "12"),
    ("containers.map(c, int(c.resources.limits.cpu)).sum()", "8"),
    ("[a.limits.memory, b.requests.memory].max()", "1Gi"),
    ("a.limits == a.requests", "true"),
    ("b.limits == b.requests", "false"),
    ("a.limits == { cpu: 1.5, memory: '1024Mi' }", "true"),
    ("a.limits == { memory: '1Gi' }", "false"),
    ("a.limits == spec.overhead", "false"),
    ("a == { limits: a.requests, requests: a.limits }", "true"),
    ("a.limits in [b.limits, a.requests]", "true"),
    ("({ memory: '100Mi' } + b.limits).memory > '8Gi'", "true"),
    ("(b.limits + { memory: a.limits.memory * 2 }).memory", "2Gi"),
    ("(spec.overhead ?? { cpu: 1 }).cpu + a.limits.cpu", "2500m"),
    (
        "a.limits.transformMap(k, v, v * 2) == { cpu: 3, memory: '2Gi' }",
        "true",
    ),
];
