//! Figures and outlines, turned into files: SVG, PNG, PDF and HTML.

pub mod draw;
mod export;
pub mod html;
pub mod output;
