// Numbers, sizes and times in words.

export const count = (number) => number?.toLocaleString("en", { maximumFractionDigits: 3 }) ?? "unknown";
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export function span(seconds) {
  const size = Math.abs(seconds);
  if (size > 0 && size < 1) return `${+(seconds * 1000).toFixed(1)} ms`;
  if (size < 120) return `${+seconds.toFixed(size < 10 ? 1 : 0)} s`;
  if (size < 7200) return `${Math.round(seconds / 60)} min`;
  return size < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

// In the reader's zone, which is always named: 2026-03-01 02:15:07 UTC+01:00.
export function moment(time) {
  const date = new Date(time), offset = -date.getTimezoneOffset();
  const clock = (ms) => new Date(ms).toISOString();
  const zone = offset ? `${offset < 0 ? "-" : "+"}${clock(Math.abs(offset) * 60000).slice(11, 16)}` : "";
  return `${clock(date.getTime() + offset * 60000).slice(0, 19).replace("T", " ")} UTC${zone}`;
}

export const pairs = (object = {}) => Object.entries(object).map(([name, value]) =>
  `${name}=${typeof value === "object" ? JSON.stringify(value) : value}`).join(" ");

export const size = ({ cpu, memory_mb, disk_mb, resources = {} }) => [
  `${count(cpu)} CPU`, `${count(memory_mb)} MB`, disk_mb && `${count(disk_mb)} MB disk`,
  ...Object.entries(resources).map(([name, amount]) => `${count(amount)} ${name}`),
].filter(Boolean).join(", ");
