// Shows times in the reader's zone, and counts up or down to them.

const clock = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {Date} time */
function relative(time) {
  const ahead = Math.round((time.getTime() - Date.now()) / 1000);
  const seconds = Math.abs(ahead);
  const minutes = Math.floor(seconds / 60);
  let span = `${Math.round(seconds / 86400)} days`;
  if (seconds < 1) return "now";
  if (seconds < 60) span = `${seconds} s`;
  else if (minutes < 60) span = ahead > 0 ? `${minutes} min ${seconds % 60} s` : `${minutes} min`;
  else if (minutes < 48 * 60) span = `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

/** @param {Date} time */
function absolute(time) {
  const today = time.toDateString() === new Date().toDateString();
  return today ? clock.format(time) : `${day.format(time)} ${clock.format(time)}`;
}

/** @param {Document} page */
export function showTimes(page) {
  for (const element of page.querySelectorAll("time")) {
    const text = ("relative" in element.dataset ? relative : absolute)(new Date(element.dateTime));
    if (element.textContent !== text) element.textContent = text;
  }
}
