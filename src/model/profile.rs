//! A NIC's parameters, each with where it came from. A limit whose parameters are absent is not modelled.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::base::units::{MIB, significant};
use crate::base::{Error, Result, text};
use crate::results::record::Parameter;

const BUILT_IN: [(&str, &str); 4] = [
    ("cx3", include_str!("profiles/cx3.toml")),
    ("cib", include_str!("profiles/cib.toml")),
    ("cx5", include_str!("profiles/cx5.toml")),
    ("cx6", include_str!("profiles/cx6.toml")),
];

words! {
    /// docs/model.md says what each means.
    enum Name {
        LinkGbps = "link_gbps",
        PcieGeneration = "pcie_generation",
        PcieLanes = "pcie_lanes",
        RoundTripNs = "round_trip_ns",
        RequestNs = "request_ns",
        WriteNs = "write_ns",
        AtomicNs = "atomic_ns",
        QpCache = "qp_cache",
        QpMissNs = "qp_miss_ns",
        QpExponent = "qp_exponent",
        TranslationCache = "translation_cache",
        TranslationMissNs = "translation_miss_ns",
        QueueCache = "queue_cache",
        QueueMissNs = "queue_miss_ns",
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub nic: String,
    pub parameters: BTreeMap<Name, Parameter>,
}

impl Profile {
    /// The profile that a `device` names, if it names one: `model:cx5`, `model:FILE`, or a file that ends in `.toml`.
    pub fn of_device(device: &str) -> Option<Result<Self>> {
        let name = device.strip_prefix("model:").or(text::is_toml(device).then_some(device))?;
        let content = match BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, content)) => Ok(content.to_string()),
            None if text::is_toml(name) || Path::new(name).is_file() => text::read(Path::new(name), MIB),
            None => {
                let choices = BUILT_IN.map(|(known, _)| known).join(", ");
                Err(Error::input(format!(
                    "there is no model `{name}`; only generations with a published curve have one"
                ))
                .help(format!("choose one of {choices}, or give a profile that `qpcliff model fit` wrote")))
            }
        };
        Some(content.and_then(|content| Self::parse(&content).map_err(|error| error.at(name))))
    }

    fn parse(content: &str) -> Result<Self> {
        let refuse = |cause: String| Error::input(cause).help("write it like the profiles of `qpcliff model fit`");
        let mut profile: Self = toml::from_str(content).map_err(|error: toml::de::Error| {
            let line = error
                .span()
                .and_then(|span| content.get(..span.start))
                .map_or(0, |before| before.matches('\n').count());
            refuse(format!("line {}: {}", line + 1, error.message()))
        })?;
        for (&name, Parameter { value, from }) in &profile.parameters {
            let least = if name.word().ends_with("miss_ns") { 0.0 } else { 1e-6 };
            if !(least..=1e12).contains(value) || name == Name::PcieGeneration && !(3.0..=7.0).contains(value) {
                return Err(refuse(format!("`{name}` cannot be {value}")));
            }
            if !["datasheet", "fitted", "assumed"].iter().any(|kind| from.to_lowercase().starts_with(kind)) {
                return Err(refuse(format!("`from` of `{name}` must start with datasheet, fitted or assumed")));
            }
        }
        profile.nic = text::one_line(&profile.nic);
        profile.get(Name::RequestNs).ok_or_else(|| refuse("`request_ns` is missing".into()))?;
        Ok(profile)
    }

    pub fn get(&self, name: Name) -> Option<f64> {
        self.parameters.get(&name).map(|parameter| parameter.value)
    }

    pub fn is_assumed(&self, name: Name) -> bool {
        self.parameters.get(&name).is_some_and(|parameter| parameter.from.to_lowercase().starts_with("assumed"))
    }

    pub fn to_toml(&self) -> String {
        // A JSON string without control characters is a TOML string too.
        let quoted = |text: &str| serde_json::Value::from(text::one_line(text)).to_string();
        let line = |(name, parameter): (&Name, &Parameter)| {
            format!("{name} = {{ value = {}, from = {} }}\n", significant(parameter.value, 6), quoted(&parameter.from))
        };
        format!("nic = {}\n\n[parameters]\n{}", quoted(&self.nic), self.parameters.iter().map(line).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fit::Fit;
    use crate::results::dataset::Dataset;

    #[test]
    fn built_in_caches_are_what_the_fit_gives_for_their_series() {
        for (name, content) in BUILT_IN {
            let profile = Profile::parse(content).unwrap();
            assert_eq!(Profile::parse(&profile.to_toml()).unwrap().to_toml(), profile.to_toml());
            assert_eq!(profile.is_assumed(Name::QpCache), name == "cx6");
            let Some(series) = profile.parameters[&Name::QpCache].from.strip_prefix("fitted to ") else { continue };
            let dataset = Dataset::load_all(&[format!("published:{series}")]).unwrap();
            let finding = &crate::analysis::finding::findings(&dataset)[0];
            for (key, fitted) in Fit::of(finding).unwrap().profile(finding).parameters {
                assert!(
                    (profile.get(key).unwrap() / fitted.value - 1.0).abs() < 0.01,
                    "{name}: {key} is {}",
                    fitted.value
                );
            }
        }
    }

    #[test]
    fn a_wrong_profile_is_refused_with_its_cause() {
        for (parameter, cause) in [
            ("request = { value = 1, from = 'assumed' }", "line 3: unknown variant `request`"),
            ("request_ns = { value = 0, from = 'assumed' }", "cannot be 0"),
            ("request_ns = { value = 1, from = 'me' }", "must start with"),
            ("", "is missing"),
        ] {
            let error = Profile::parse(&format!("nic = 'x'\n[parameters]\n{parameter}")).unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
