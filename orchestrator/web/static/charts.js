// The three drawings: a figure over time, the agents' lanes, and the task graph.

import {duration, quiet, svg} from "./dom.js";

const label = (x, y, text, anchor = "start") => svg("text", {x, y, "text-anchor": anchor}, text);

/** The least round number that is as large, and whose half is whole. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map(step => Math.round(step * unit)).find(top => top >= value && top % 2 === 0);
}

export function overTime(points, width, tone, write) {
  const [height, left, right, top, bottom] = [132, 58, width - 6, 8, 110];
  const end = Math.max(1, points.at(-1)[0]), most = ceiling(Math.max(...points.map(([, value]) => value)));
  const x = seconds => left + (right - left) * seconds / end, y = value => bottom - (bottom - top) * value / most;
  const path = `M${left},${y(points[0][1])}` + points.map(([seconds, value]) => `H${x(seconds)}V${y(value)}`).join("");
  return svg("svg", {width, height, class: tone, role: "img", "aria-label": `Now ${write(points.at(-1)[1])}`},
    [0, most / 2, most].map(value => [
      svg("line", {class: "rule", x1: left, x2: right, y1: y(value), y2: y(value)}),
      label(left - 8, y(value) + 4, write(value), "end"),
    ]),
    ["start", "middle", "end"].map((anchor, at) => label(x(end * at / 2), height - 4, duration(end * at / 2), anchor)),
    svg("path", {class: "area", d: `${path}V${bottom}H${left}Z`}),
    svg("path", {class: "curve", d: path}));
}

export function timeline(lanes, now, width, open) {
  const names = Object.keys(lanes);
  if (!names.length) return quiet("No session has started yet.");
  const step = names.length > 24 ? 12 : 16, left = 68, right = width - 4;
  const start = Math.min(...names.map(name => lanes[name][0][2])), length = Math.max(1, now - start);
  const x = time => left + (right - left) * (time - start) / length;
  const clock = time => new Date(time * 1000).toLocaleString([], {
    weekday: length > 43200 ? "short" : undefined, hour: "2-digit", minute: "2-digit", second: length < 900 ? "2-digit" : undefined, hour12: false,
  });
  return svg("svg", {width, height: 18 + names.length * step},
    ["start", "middle", "middle", "middle", "end"].map((anchor, at) => label(x(start + length * at / 4), 10, clock(start + length * at / 4), anchor)),
    names.map((name, lane) => {
      const shape = {y: 19 + lane * step, height: step - 4, rx: 2};
      return [
        label(0, shape.y + step / 2 + 2, name),
        svg("rect", {...shape, class: "span idle", x: left, width: right - left}),
        lanes[name].map(([session, doing, from, to]) => svg("rect",
          {...shape, class: `span ${doing}`, x: x(from), width: Math.max(1, x(to) - x(from) - 1), onclick: () => open(session)},
          svg("title", {}, `Session ${session}: ${doing === "gate" ? "at the gate" : doing}, ${duration(to - from)}`))),
      ];
    }));
}

export function graph(nodes, room, open) {
  if (!nodes.length) return quiet("There are no tasks.");
  const [width, height, down, tallest] = [168, 20, 25, 16], levels = Map.groupBy(nodes, node => node.column), columns = [];
  for (const [, level] of [...levels].sort(([one], [other]) => one - other)) {
    const each = Math.ceil(level.length / Math.ceil(level.length / tallest));
    for (let at = 0; at < level.length; at += each) columns.push(level.slice(at, at + each));
  }
  const across = Math.min(2 * width, Math.max(width + 32, (room - width - 8) / Math.max(1, columns.length - 1)));
  const places = new Map(columns.flatMap((column, at) => column.map((node, row) => [node.id, [4 + at * across, 4 + row * down]])));
  const edge = (from, to) => {
    const [x1, y1] = places.get(from), [x2, y2] = places.get(to), bend = x2 - (across - width) / 2;
    return svg("path", {class: "edge", d: `M${x1 + width},${y1 + height / 2}C${bend},${y1 + height / 2} ${bend},${y2 + height / 2} ${x2},${y2 + height / 2}`});
  };
  const box = node => {
    const [x, y] = places.get(node.id), letters = [...node.id];
    const control = node.session && {
      role: "button", tabindex: 0, "data-key": node.id, onclick: () => open(node.session),
      onkeydown: event => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        open(node.session);
      },
    };
    return svg("g", {class: `node ${node.status}`, ...control},
      svg("title", {}, `${node.id}, ${node.status}: ${node.title}`),
      svg("rect", {x, y, width, height, rx: node.is_check ? height / 2 : 4}),
      label(x + 8, y + 14, letters.length > 23 ? `${letters.slice(0, 22).join("")}…` : node.id));
  };
  return svg("svg", {width: (columns.length - 1) * across + width + 8, height: Math.max(...columns.map(column => column.length)) * down + 4},
    nodes.map(node => node.needs.map(need => edge(need, node.id))), nodes.map(box));
}
