// Draws each card as soon as its line of the response has come.

const cards = {
  score: (score) => `${score.points} points, rank ${score.rank}`,
  mails: (mails) => `${mails.unread} unread`,
};

// A chunk from the network may hold several lines, or a part of one.
async function* entries(response) {
  if (!response.ok) throw new Error(response.statusText);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split('\n');
    unfinished = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

const user = new URLSearchParams(location.search).get('user') ?? 'lijie';
const waiting = new Set(Object.keys(cards));
try {
  const response = await fetch(`/api/users/${encodeURIComponent(user)}/cards`);
  for await (const {name, value, error} of entries(response)) {
    document.getElementById(name).textContent = error ? error.message : cards[name](value);
    waiting.delete(name);
  }
} finally {
  for (const name of waiting) document.getElementById(name).textContent = 'Could not be loaded';
}
