// Polls the server and updates the page without moving the visible cards. The server renders and escapes all HTML.

const POLL_INTERVAL_MS = 2000;
const FETCH_TIMEOUT_MS = 30000;
const MAX_SEQS_PER_REQUEST = 500;

const findElement = (selector, root = document) => root.querySelector(selector);
const findElements = (selector, root = document) => [...root.querySelectorAll(selector)];
const parseHtml = (html) => new DOMParser().parseFromString(html, "text/html");
const indexByStory = (cards) => new Map([...cards].map((card) => [card.dataset.story, card]));
const getTop = (card) => card.getBoundingClientRect().top;

const storyList = findElement("#stories");
const newStoriesButton = findElement("#new-stories");
let latestCards = [...storyList.children]; // in the server's most recent ranking

async function fetchText(url) {
  // Resolve against the origin, because fetch rejects a URL that contains credentials.
  const response = await fetch(new URL(url, location.origin + location.pathname), {
    signal: AbortSignal.timeout(FETCH_TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`GET ${url} returned status ${response.status}`);
  return response.text();
}

// Returns {seq: {age, digest}} for the `posts` that are still in the archive.
async function fetchPostStates(posts) {
  const query = new URLSearchParams(location.search);
  const states = {};
  for (let start = 0; start < posts.length; start += MAX_SEQS_PER_REQUEST) {
    const seqs = posts.slice(start, start + MAX_SEQS_PER_REQUEST).map((post) => post.dataset.seq);
    query.set("shown", seqs.join("."));
    Object.assign(states, JSON.parse(await fetchText(`ages?${query}`)));
  }
  return states;
}

// Calls `updatePage`, then scrolls so that the focused, hovered or first visible card keeps its position.
function preserveScrollPosition(updatePage) {
  const visibleCards = findElements(".story").filter(
    (card) => card.getBoundingClientRect().bottom > 0 && getTop(card) < innerHeight,
  );
  const anchors = [...visibleCards.filter((card) => card.matches(":focus-within, :hover")), ...visibleCards];
  const previousTops = anchors.map(getTop);
  updatePage();
  const index = anchors.findIndex((card) => card.isConnected);
  if (index >= 0 && scrollY > 0) scrollBy(0, getTop(anchors[index]) - previousTops[index]);
}

function updateHtml(element, html) {
  if (element.innerHTML !== html && !findElement(":focus-visible", element)) element.innerHTML = html;
}

// Returns the latest card of the same story, or else that of the same post if an edit moved it to a new story.
function findReplacement(card) {
  const sameStory = latestCards.find((latest) => latest.dataset.story === card.dataset.story);
  if (sameStory) return sameStory;
  const samePost = latestCards.find((latest) => latest.dataset.seq === card.dataset.seq);
  return samePost && !indexByStory(storyList.children).has(samePost.dataset.story) ? samePost : undefined;
}

// Updates the age and copy count of unchanged posts, and replaces or removes changed and deleted ones.
function updatePosts(posts, states) {
  for (const post of posts) {
    const state = states[post.dataset.seq];
    const replacement = post.matches(".story") ? findReplacement(post) : undefined;
    if (state?.digest === post.dataset.digest) {
      findElement("time", post).textContent = state.age;
      if (replacement) {
        const { textContent, hidden } = findElement(".copies-toggle", replacement);
        Object.assign(findElement(".copies-toggle", post), { textContent, hidden });
      }
    } else if (replacement) post.replaceWith(replacement); // if it is outdated too, the next poll replaces it
    else post.remove();
  }
}

// Applies the ranking below the viewport, or everywhere if `reorderAll`. Higher-ranked new cards stay pending.
function mergeRanking({ reorderAll }) {
  const displayed = indexByStory(storyList.children);
  const ranked = latestCards.map((card) => displayed.get(card.dataset.story) ?? card);
  const pinned = reorderAll ? [] : [...storyList.children].filter((card) => getTop(card) < innerHeight);
  const lastPinnedIndex = ranked.findLastIndex((card) => pinned.includes(card));
  const hasUnrankedPinned = pinned.some((card) => !ranked.includes(card));
  const pending = ranked.filter(
    (card, index) => !storyList.contains(card) && (index < lastPinnedIndex || hasUnrankedPinned),
  );
  const movable = ranked.filter((card) => !pinned.includes(card) && !pending.includes(card));
  for (const card of displayed.values()) if (!pinned.includes(card) && !movable.includes(card)) card.remove();
  movable.forEach((card, index) => {
    const currentCard = storyList.children[pinned.length + index] ?? null;
    if (!storyList.contains(card)) card.classList.add("new");
    if (card !== currentCard) storyList.insertBefore(card, currentCard);
  });
  newStoriesButton.hidden = !pending.length;
  findElement("strong", newStoriesButton).textContent = `Show ${pending.length} new`;
  findElement("bdi", newStoriesButton).textContent = pending.length ? findElement(".text", pending[0]).textContent : "";
  document.title = pending.length ? `(${pending.length}) Tocsin` : "Tocsin";
}

async function refreshPage() {
  const page = parseHtml(await fetchText(location.search));
  const posts = findElements("[data-seq]");
  const states = await fetchPostStates(posts);
  latestCards = findElements(".story", page);
  preserveScrollPosition(() => {
    for (const region of findElements("[data-live]")) updateHtml(region, findElement(`#${region.id}`, page).innerHTML);
    for (const select of findElements("select:not(:focus)")) {
      const values = new Set([...select.options].map((option) => option.value));
      select.append(...findElements(`[name=${select.name}] option`, page).filter((option) => !values.has(option.value)));
    }
    findElement("#offline").textContent = "";
    updatePosts(posts, states);
    mergeRanking({ reorderAll: false });
  });
}

async function refreshSurges() {
  const html = await fetchText(`surges${location.search}`);
  preserveScrollPosition(() => updateHtml(findElement("#surges"), html));
}

function showOfflineBanner() {
  preserveScrollPosition(() => {
    findElement("#offline").textContent = "The board cannot reach its archive. What you see may be out of date.";
  });
}

async function runPollLoop(task, initialDelayMs) {
  for (let delayMs = initialDelayMs; ; delayMs = POLL_INTERVAL_MS) {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    await task().catch(showOfflineBanner);
  }
}

// `button` either toggles a story's list of copies or loads its next page.
async function handleCopiesClick(button) {
  const copyList = findElement(".copies", button.closest(".story"));
  const wasExpanded = button.ariaExpanded === "true";
  const html = wasExpanded ? "" : await fetchText(button.dataset.copies);
  if (button.matches(".copies-toggle")) {
    copyList.innerHTML = html;
    button.ariaExpanded = String(!wasExpanded);
  } else button.parentElement.outerHTML = html;
}

storyList.addEventListener("click", ({ target }) => {
  if (target.dataset.copies) handleCopiesClick(target).catch(showOfflineBanner);
});

newStoriesButton.addEventListener("click", () => {
  const displayed = indexByStory(storyList.children);
  const firstNewCard = latestCards.find((card) => !displayed.has(card.dataset.story));
  mergeRanking({ reorderAll: true });
  firstNewCard?.focus();
});

findElement("#list-footer").addEventListener("click", (event) => {
  if (event.target.id !== "more") return;
  event.preventDefault();
  history.replaceState(null, "", event.target.search);
  findElement(".story:last-child").focus({ preventScroll: true });
  refreshPage().catch(showOfflineBanner);
});

const form = findElement("form");
form.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
// Each arrow key press in a select fires `change`, so keyboard users submit with Enter or the button.
let isKeyboardInput = false;
form.addEventListener("pointerdown", () => (isKeyboardInput = false));
form.addEventListener("keydown", ({ key, target }) => {
  isKeyboardInput = true;
  if (key === "Enter" && target.matches("select")) form.requestSubmit();
});
form.addEventListener("change", ({ target }) => {
  if (!isKeyboardInput && target.matches("select, [type=checkbox]")) form.requestSubmit();
});

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".story");
  const focusTarget = {
    j: card ? card.nextElementSibling : findElement(".story"),
    k: card?.previousElementSibling,
    "/": findElement("[name=search]"),
  }[event.key];
  if (event.key === "n") newStoriesButton.click();
  if (focusTarget) {
    event.preventDefault();
    focusTarget.focus();
  }
});

const narrowViewport = matchMedia("(max-width: 56rem)");
narrowViewport.onchange = () => (findElement("#filters").open = !narrowViewport.matches);
narrowViewport.onchange();
runPollLoop(refreshPage, POLL_INTERVAL_MS);
runPollLoop(refreshSurges, 0);
