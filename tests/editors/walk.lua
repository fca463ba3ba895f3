-- A user's first minutes in Neovim: nvim -l walk.lua PLUGIN. main.rs checks the files afterwards.

vim.cmd.source(arg[1])
vim.cmd('filetype plugin on')

local function await(what, condition)
  assert(vim.wait(90000, condition, 20), 'in vain waited for ' .. what)
end

local function row_of(pattern)
  return assert(vim.iter(ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true))):find(function(_, text)
    return text:find(pattern, 1, true)
  end)) - 1
end

local function await_hint(code, pattern)
  await('the hint ' .. pattern, function()
    return vim.iter(vim.lsp.inlay_hint.get({ bufnr = 0 })):any(function(found)
      return found.inlay_hint.position.line == row_of(code) and found.inlay_hint.label:find(pattern) ~= nil
    end)
  end)
end

local function await_lens(title)
  await('the lens ' .. title, function()
    return vim.iter(vim.lsp.codelens.get(vim.lsp.codelens.enable and { bufnr = 0 } or 0)):any(function(found)
      return (found.lens or found).command.title == title
    end)
  end)
end

-- These stand for the user's hands.
local typed, wanted, said = { '', '300' }, nil, {}
local offered = {}
vim.fn.input = function(options)
  assert(type(options.default) == 'string', 'the default is no text')
  table.insert(offered, options.default)
  return table.remove(typed, 1)
end
vim.ui.select = function(items, options, choose)
  choose(assert(vim.iter(items):find(function(item) return options.format_item(item):find(wanted, 1, true) end), wanted))
end
vim.ui.open = function(path) table.insert(said, 'opened ' .. path) end
vim.notify = function(message) table.insert(said, message) end

local function await_message(pattern)
  await('the message ' .. pattern, function() return table.concat(said, '\n'):find(pattern) ~= nil end)
end

local function fix(code, title)
  local row, before = row_of(code), vim.b.changedtick
  await('a diagnostic at ' .. code, function() return #vim.diagnostic.get(0, { lnum = row }) > 0 end)
  vim.api.nvim_win_set_cursor(0, { row + 1, 8 })
  wanted = title
  vim.lsp.buf.code_action()
  await('the edit ' .. title, function() return vim.b.changedtick ~= before end)
  vim.cmd('silent write')
end

vim.cmd.edit('heat.c')
await_hint('for (row', '^unknown$')
await_lens('Profile')
wanted = 'Profile'
vim.lsp.codelens.run()
await_hint('for (row', '^observed · %d+%% of run')
await_hint('for (int at', '^blocked · %d+%% of run')
await_lens('Profile again')
fix('for (row', '#pragma omp parallel for')
await_hint('for (row', '^parallel')

-- The server answers null when the user backs out.
vim.cmd.edit('stock.c')
await_lens('Profile')
typed, offered = { vim.NIL }, {}
vim.cmd('Parlens profile')
await('the question for the second program', function() return #offered == 1 end)
vim.cmd.edit('heat.c')
typed, offered = { '', '300' }, {}
vim.cmd('Parlens configure')
await('the earlier answer', function() return offered[2] == '300' end)

vim.cmd.edit('stock.c')
await_hint('TM_BEGIN', '^1 read, 1 write$')
await_lens('Tune this transaction')
fix('return 0', 'TM_END')
vim.cmd('Parlens report')
await_message('opened .*report.html')
vim.api.nvim_win_set_cursor(0, { 1, 0 })
vim.cmd('Parlens tuneHere')
await_message('no loop and no transaction at line 1')
local errors = vim.v.errmsg .. table.concat(said, '\n')
assert(not errors:find('attempt to') and not errors:find('Error'), errors)
