// SPDX-License-Identifier: GPL-3.0-or-later
// `top` on a terminal: drawing the view, and the keys.
#include "pp/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <unistd.h>
#include <wchar.h>

#include "pp/top/view.h"

#define HEADER_LINES 3
#define REFRESH_MS 1000
#define ESCAPE 27

enum outcome {
	REDRAW,
	RELOAD,
	QUIT
};

/** Cut to the screen's width by cells, not bytes, and padded to it. */
static void put_line(int line, attr_t attributes, const char *text)
{
	XP_AUTO_FREE wchar_t *wide = xp_alloc(COLS + 1, sizeof(*wide));
	size_t count = mbstowcs(wide, text, COLS);

	while (count && count != (size_t)-1 && wcswidth(wide, count) > COLS)
		count--;
	attrset(attributes);
	mvhline(line, 0, ' ' | attributes, COLS);
	if (count == (size_t)-1)
		mvaddnstr(line, 0, text, COLS);
	else
		mvaddnwstr(line, 0, wide, count);
}

static char *describe_place(const struct xp_view *view, const char *after)
{
	switch (view->level) {
	case XP_VIEW_DOMAINS:
		return xp_format("All domains%s", after);
	case XP_VIEW_PROCESSES:
		return xp_format("%s%s", view->path[0], after);
	case XP_VIEW_FUNCTIONS:
		return xp_format("%s > %s%s", view->path[0],
		                 *view->path[1] ? view->path[1] : "(no process)", after);
	default:
		return xp_format("Waits for a CPU%s", after);
	}
}

static void draw(const struct xp_view *view, bool paused)
{
	const size_t room = XP_MAX(LINES - HEADER_LINES - 1, 1), cursor = xp_view_cursor(view);
	const size_t first = cursor < room ? 0 : cursor - room + 1;
	XP_AUTO_FREE char *place = describe_place(view, paused ? "  [paused]" : "");

	erase();
	put_line(0, A_NORMAL, view->title);
	put_line(1, A_BOLD, place);
	put_line(2, A_UNDERLINE, view->heading);
	for (size_t i = first; i < XP_MIN(view->rows.count, first + room); i++)
		put_line(HEADER_LINES + i - first, i == cursor ? A_REVERSE : A_NORMAL,
		         view->rows.items[i].text);
	put_line(LINES - 1, A_DIM,
	         "Up/Down move   Enter go in   Left go back   w waits   Space pause   q quit");
	refresh();
}

static enum outcome take_key(struct xp_view *view, int key, bool *paused)
{
	switch (key) {
	case 'q':
	case 'C' - '@':
		return QUIT;
	case ' ':
		*paused = !*paused;
		return REDRAW;
	case KEY_UP:
	case KEY_DOWN:
	case 'k':
	case 'j':
		xp_view_move(view, key == KEY_UP || key == 'k' ? -1 : 1);
		return REDRAW;
	case KEY_PPAGE:
	case KEY_NPAGE:
		xp_view_move(view, (key == KEY_PPAGE ? -1 : 1) * (LINES - HEADER_LINES - 1));
		return REDRAW;
	case '\n':
	case KEY_ENTER:
	case KEY_RIGHT:
		if (view->level >= XP_VIEW_FUNCTIONS || !view->rows.count)
			return REDRAW;
		xp_view_move(view, 0);
		view->level++;
		return RELOAD;
	case KEY_LEFT:
	case KEY_BACKSPACE:
	case ESCAPE:
		view->level =
			view->level == XP_VIEW_FUNCTIONS ? XP_VIEW_PROCESSES : XP_VIEW_DOMAINS;
		return RELOAD;
	case 'w':
		view->level = view->level == XP_VIEW_WAITS ? XP_VIEW_DOMAINS : XP_VIEW_WAITS;
		return RELOAD;
	default:
		return REDRAW;
	}
}

static struct xp_error *interact(struct xp_view *view, const char *recording, int session_fd)
{
	bool paused = false;

	for (enum outcome next = RELOAD; next != QUIT;) {
		struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
			                { .fd = session_fd, .events = POLLIN } };

		if (next == RELOAD || (view->columns != COLS && !paused)) {
			view->columns = COLS;
			XP_TRY(xp_view_load(view, recording));
		}
		draw(view, paused);

		int key = getch();

		if (key == ERR &&
		    !poll(fds, XP_COUNT(fds), paused || !view->is_live ? -1 : REFRESH_MS))
			next = RELOAD;
		else if (fds[1].revents || (fds[0].revents & (POLLHUP | POLLERR)))
			next = QUIT;
		else
			next = take_key(view, key == ERR ? getch() : key, &paused);
	}
	return NULL;
}

struct xp_error *xp_screen_run(const char *recording, int session_fd)
{
	struct xp_view view = { 0 };

	setlocale(LC_CTYPE, "");
	SCREEN *screen = newterm(NULL, stdout, stdin);

	if (!screen)
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED, "cannot draw on this terminal"),
			"set TERM, or use `xenprof report`");
	raw();
	noecho();
	curs_set(0);
	set_escdelay(50);
	keypad(stdscr, true);
	nodelay(stdscr, true);

	struct xp_error *error = interact(&view, recording, session_fd);

	endwin();
	delscreen(screen);
	xp_view_clear(&view);
	return error;
}
