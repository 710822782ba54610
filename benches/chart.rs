//! The table's ratios as an SVG chart.

use crate::table::{Row, Target};

const LINE_HEIGHT: usize = 22;
/// The x coordinates of the ratios 1/8 and 8, on a logarithmic axis.
const LEFT: f64 = 440.0;
const RIGHT: f64 = 860.0;

fn x(ratio: f64) -> f64 {
    (LEFT + (ratio.log2().clamp(-3.0, 3.0) + 3.0) / 6.0 * (RIGHT - LEFT)).round()
}

pub fn draw(rows: &[Row]) -> String {
    let bottom = LINE_HEIGHT * (rows.len() + 2);
    let mut lines = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="890" height="{}" font-family="sans-serif" font-size="12">"#, bottom + LINE_HEIGHT),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="10" y="18">The software device over its peer. Dot: median. Line: spread. Bar: target. Red: missed.</text>"#.into(),
    ];
    for ratio in [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0] {
        let x = x(ratio);
        let colour = if ratio == 1.0 { "gray" } else { "gainsboro" };
        lines.push(format!(r#"<path d="M{x} 30V{}" stroke="{colour}"/><text x="{x}" y="{}" text-anchor="middle">{ratio}</text>"#, bottom - 8, bottom + 8));
    }
    for (row, y) in rows.iter().zip((2 * LINE_HEIGHT..).step_by(LINE_HEIGHT)) {
        let (Target::AtMost(target) | Target::AtLeast(target)) = row.target;
        let colour = if row.is_met() { "steelblue" } else { "crimson" };
        let more = if matches!(row.target, Target::AtLeast(_)) { " (more is better)" } else { "" };
        let [low, middle, high, target] =
            [row.ratios[0], row.ratio, row.ratios[row.ratios.len() - 1], target].map(x);
        lines.push(format!(
            r#"<text x="{}" y="{}" text-anchor="end">{}{more}</text><path d="M{target} {}v14" stroke="black" stroke-width="2"/><path d="M{low} {y}H{high}" stroke="{colour}" stroke-width="2"/><circle cx="{middle}" cy="{y}" r="4" fill="{colour}"/>"#,
            LEFT - 10.0, y + 4, row.work.replace('`', ""), y - 7
        ));
    }
    lines.join("\n") + "\n</svg>\n"
}
