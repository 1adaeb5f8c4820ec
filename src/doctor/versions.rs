//! The releases that fixed known flaws in the parts of Redis that uvcount leans on. They are floors, not advice.

type Version = (u32, u32, u32);

struct Flaw {
    name: &'static str,
    /// The first fixed release of each series that got one. Later series were born fixed.
    redis: &'static [Version],
    valkey: &'static [Version],
}

const FLAWS: [Flaw; 2] = [
    Flaw {
        name: "CVE-2025-32023 (HyperLogLog)",
        redis: &[(7, 2, 10), (7, 4, 5), (8, 0, 3)],
        valkey: &[(7, 2, 10), (8, 0, 4), (8, 1, 3)],
    },
    Flaw {
        name: "CVE-2025-49844 (Lua)",
        redis: &[(7, 2, 11), (7, 4, 6), (8, 0, 4), (8, 2, 2)],
        valkey: &[(7, 2, 11), (8, 0, 6), (8, 1, 4)],
    },
];

pub fn unfixed_flaws(version: &str, is_valkey: bool) -> Vec<&'static str> {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let [major, minor, patch] = std::array::from_fn(|_| numbers.next().unwrap_or(0));
    let is_fixed = |fixes: &[Version]| {
        fixes.iter().any(|fix| (fix.0, fix.1) == (major, minor) && fix.2 <= patch)
            || fixes.iter().all(|fix| (fix.0, fix.1) < (major, minor))
    };
    FLAWS
        .iter()
        .filter(|flaw| !is_fixed(if is_valkey { flaw.valkey } else { flaw.redis }))
        .map(|flaw| flaw.name)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_held_against_the_fixes_of_its_own_series() {
        for (version, is_valkey, flaws) in [
            ("7.0.15", false, 2),
            ("7.4.5", false, 1),
            ("7.4.6", false, 0),
            ("8.2.1", false, 1),
            ("8.8.0", false, 0),
            ("8.0.4", true, 1),
        ] {
            assert_eq!(unfixed_flaws(version, is_valkey).len(), flaws, "{version}");
        }
    }
}
