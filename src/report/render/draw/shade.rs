//! The colours of a heat map.

use plotters::style::RGBColor;

/// Viridis, from nothing to a row's highest. It darkens evenly, so it survives greyscale.
const SHADES: [[f64; 3]; 5] =
    [[68.0, 1.0, 84.0], [59.0, 82.0, 139.0], [33.0, 145.0, 140.0], [94.0, 201.0, 98.0], [253.0, 231.0, 37.0]];

pub fn shade(share: f64) -> RGBColor {
    let at = share.clamp(0.0, 1.0) * (SHADES.len() - 1) as f64;
    let from = SHADES[at.floor() as usize];
    let to = SHADES[at.ceil() as usize];
    let mix = |channel: usize| (from[channel] + (to[channel] - from[channel]) * at.fract()).round() as u8;
    RGBColor(mix(0), mix(1), mix(2))
}
