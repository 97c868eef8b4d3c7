//! A lossless RoCE v2 profile, and the files that set it up on hosts and on an AsterNOS switch.

use crate::base::{Error, Result};

pub const SCRIPT: &str = "qpcliff-lossless";

/// What hosts and switches must agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LosslessProfile {
    pub priority: u8,
    pub dscp: u8,
    pub tclass: u8,
    pub cnp_priority: u8,
    pub cnp_dscp: u8,
}

impl LosslessProfile {
    pub const NAMED: [(&str, Self); 2] = [
        ("common", Self { priority: 3, dscp: 26, tclass: 106, cnp_priority: 6, cnp_dscp: 48 }),
        ("spiderpool", Self { priority: 5, dscp: 40, tclass: 160, cnp_priority: 6, cnp_dscp: 48 }),
    ];

    pub fn checked(self) -> Result<Self> {
        let Self { priority, dscp, tclass, cnp_priority, cnp_dscp } = self;
        let (cause, help) = if tclass >> 2 != dscp {
            (
                format!("class {tclass} is DSCP {}, not {dscp}", tclass >> 2),
                format!("leave --tclass out, or give {}", dscp * 4 + 2),
            )
        } else if priority == cnp_priority {
            (
                format!(
                    "data and congestion notices both have priority {priority}, so pauses would hold the notices back"
                ),
                "choose another --priority or --cnp-priority".into(),
            )
        } else if dscp == cnp_dscp {
            (
                format!("DSCP {dscp} cannot land on both priority {priority} and {cnp_priority}"),
                "choose another --dscp or --cnp-dscp".into(),
            )
        } else {
            return Ok(self);
        };
        Err(Error::input(format!("the profile is inconsistent: {cause}")).help(help))
    }

    /// The flags that name it.
    pub fn flags(self) -> String {
        let Self { priority, dscp, tclass, cnp_priority, cnp_dscp } = self;
        match Self::NAMED.iter().find(|(_, known)| *known == self) {
            Some((name, _)) => format!("--profile {name}"),
            None => format!(
                "--priority {priority} --dscp {dscp} --tclass {tclass} --cnp-priority {cnp_priority} --cnp-dscp {cnp_dscp}"
            ),
        }
    }

    /// Each file's name and text. With no `interfaces`, the script takes all of mlx5.
    pub fn plan(self, driver: &str, interfaces: &[String], switch_ports: &[String]) -> Result<[(String, String); 3]> {
        let is_plain = |name: &&String| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        };
        if let Some(name) = interfaces.iter().chain(switch_ports).find(|name| !is_plain(name)) {
            return Err(Error::input(format!("`{}` is no interface's name", name.escape_debug()))
                .help("write it like eth2, or 0/4 on the switch"));
        }
        let ports = switch_ports.iter().map(|port| format!("interface ethernet {port}\n service-policy roce\nexit\n"));
        // AsterNOS comes with PFC on these two.
        let unwanted = [3, 4].into_iter().filter(|&priority| priority != self.priority);
        let values = [
            (
                "@DEFAULT_PFC_OFF@\n",
                unwanted.map(|priority| format!("no priority-flow-control enable {priority}\n")).collect(),
            ),
            ("@FLAGS@", self.flags()),
            ("@PRIORITY@", self.priority.to_string()),
            ("@DSCP@", self.dscp.to_string()),
            ("@TCLASS@", self.tclass.to_string()),
            ("@CNP_PRIORITY@", self.cnp_priority.to_string()),
            ("@CNP_DSCP@", self.cnp_dscp.to_string()),
            ("@DRIVER@", driver.into()),
            ("@INTERFACES@", interfaces.join(" ")),
            ("@PORTS@\n", ports.collect()),
        ];
        let fill =
            |template: &str| values.iter().fold(template.to_string(), |text, (mark, value)| text.replace(mark, value));
        Ok([
            (SCRIPT.into(), fill(include_str!("host.sh.in"))),
            (format!("{SCRIPT}.service"), fill(include_str!("unit.service.in"))),
            ("asternos.conf".into(), fill(include_str!("asternos.conf.in"))),
        ])
    }
}
