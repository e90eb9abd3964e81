//! The codes of all diagnostics. A code keeps its meaning, since `// allow CODE` stores it.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Code {
            $($variant,)*
        }

        impl Code {
            pub(crate) const ALL: &[Code] = &[$(Self::$variant,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    // Reading files
    Syntax = "E0101",
    UnreadableFile = "E0102",
    BadDocument = "E0103",
    Cycle = "E0104",
    LimitExceeded = "E0105",
    DuplicateName = "E0106",
    BadAllow = "E0107",
    BadSetting = "E0108",
    NothingToUse = "E0109",
    // Names and types
    UnknownName = "E0201",
    UnknownKind = "E0202",
    UnknownField = "E0203",
    WrongType = "E0204",
    BadCall = "E0205",
    BadValue = "E0206",
    MissingField = "E0207",
    FieldNotInVersion = "E0208",
    NotConstant = "E0209",
    Unsupported = "E0210",
    MapOrder = "E0211",
    // Clauses and writes
    BadClause = "E0301",
    NotAPlace = "E0302",
    ImpossibleWrite = "E0303",
    ConflictingWrites = "E0304",
    NeedsIdentity = "E0305",
    RequireBypassed = "E0306",
    EmptyPolicy = "E0307",
    NotStatic = "E0308",
    BadException = "E0309",
    BadWorkload = "E0310",
    // Running policies
    TestFailed = "E0401",
    BadTest = "E0402",
    NotIdempotent = "E0403",
    EvaluationFails = "E0404",
    OutputTooLarge = "E0405",
    ServerDiffers = "E0406",
    // Hand-written policies
    PolicyRefused = "E0501",
    ExpressionRefused = "E0502",
    MatchesNothing = "E0503",
    BadPatch = "E0504",
    AtomicField = "E0505",
    CrashesServer = "E0506",
    BindingWithoutPolicy = "E0507",
    NamespaceInCondition = "E0508",
    // Faults in admitc
    Internal = "E0901",

    MisreadBlank = "W0101",
    UnreachedMistake = "W0201",
    DefaultNeverFires = "W0301",
    DefaultOverridesZero = "W0302",
    StaleRead = "W0303",
    DeadWrite = "W0304",
    PluginTrap = "W0305",
    PassesByAbsence = "W0306",
    ScaleBypass = "W0307",
    BlocksKubeSystem = "W0308",
    AlwaysAbsent = "W0309",
    RequireMayBeBypassed = "W0310",
    AmountMisread = "W0311",
    MissingTagIsLatest = "W0312",
    MessageMayVanish = "W0313",
    MissesDebugContainers = "W0314",
    NameMissingOnDelete = "W0315",
    ReplicaSetTemplate = "W0316",
    BlocksControlPlane = "W0317",
    CrashesControllerManager = "W0318",
    GateIsOff = "W0319",
    ParamsBlockDeletion = "W0320",
    RefusesOwnParams = "W0321",
    KindNeverMatched = "W0322",
    ExceptionForAnyone = "W0323",
    ExceptionExpired = "W0324",
    InvalidResult = "W0401",
    OrderMatters = "W0402",
    CostLimit = "W0403",
    VersionsLoseWrites = "W0404",
    DebugContainerNotFilled = "W0405",
    WorkloadNotFilled = "W0406",
    SecondApplyRefused = "W0407",
    PolicyWithoutBinding = "W0501",
    NoSchema = "W0502",
    FailsAfterUpgrade = "W0503",
    ApiNeedsOptIn = "W0504",
    OverwriteDrifts = "W0601",
    UsedPolicyLeftOut = "W0602",
    ReservedName = "W0603",
    ExceptionLeftOut = "W0604",
}

impl Code {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|code| code.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_error(self) -> bool {
        self.name().starts_with('E')
    }
}
