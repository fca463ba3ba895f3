-- parlens for Neovim 0.11 and later. Copy this file to ~/.config/nvim/plugin/, with `parlens` on your PATH.
-- :Parlens profile | profileAfresh | tune | tuneHere | report | fixAll | configure | cancel

--- JSON's null arrives as vim.NIL, which is true.
---@generic T
---@param value T|vim.NIL
---@return T?
local function given(value)
  return value ~= vim.NIL and value or nil
end

---@param client vim.lsp.Client
---@param name string
---@param target { uri: string, line: integer? }
local function execute(client, name, target)
  if name:find('^parlens.profile') or name == 'parlens.tune' then
    vim.cmd('silent! wall') -- The program is built from the saved files.
  end
  client:request('workspace/executeCommand', { command = name, arguments = { target } }, function(err, result)
    if err then
      local way_out = given(err.data) and '\nTo change its commands, use :Parlens configure' or ''
      vim.notify('parlens: ' .. err.message .. way_out, vim.log.levels.ERROR)
    elseif given(result) and given(result.path) then
      vim.notify('parlens: the report is ' .. result.path)
      vim.ui.open(result.path)
    end
  end)
end

---@param command lsp.Command
---@param context { client_id: integer }
local function from_lens(command, context)
  execute(assert(vim.lsp.get_client_by_id(context.client_id)), command.command, command.arguments[1])
end

--- Asked at the first profile; the server saves the answer in parlens.toml. Esc cancels.
---@param question { file: string?, build: string?, current: table? }
local function ask_program(_, question)
  local function input(prompt, default)
    local text = vim.fn.input({ prompt = prompt, default = default or '', cancelreturn = vim.NIL })
    return given(text)
  end
  local file, current = given(question.file), given(question.current) or {}
  local files = current.files or file and { file }
  local alone = files and (' (empty to compile %s alone)'):format(table.concat(files, ' ')) or ''
  local build = input('Build command' .. alone .. ': ', not current.files and (current.build or given(question.build)) or '')
  local listed = build == '' and files
  local run = build and (listed and input('Arguments: ', current.args) or not listed and input('Run command: ', current.run))
  return not run and vim.NIL or listed and { files = listed, args = run } or { build = build, run = run }
end

---@param client vim.lsp.Client
local function refresh_lenses(client)
  for buffer in pairs(vim.lsp.codelens.enable and {} or client.attached_buffers) do
    vim.lsp.codelens.refresh({ bufnr = buffer }) -- Neovim 0.12 does this itself.
  end
end

vim.lsp.config('parlens', {
  cmd = { 'parlens', 'lsp' },
  filetypes = { 'c' },
  root_markers = { 'parlens.toml', '.parlens', '.git' },
  init_options = { extensions = true },
  settings = { parlens = { diagnostics = 'onChange', inlayHints = 'hot', codeLens = true } },
  commands = { ['parlens.profile'] = from_lens, ['parlens.profileAfresh'] = from_lens, ['parlens.tune'] = from_lens },
  handlers = {
    ['parlens/program'] = ask_program,
    ['parlens/changed'] = function(_, _, context)
      refresh_lenses(assert(vim.lsp.get_client_by_id(context.client_id)))
    end,
  },
  on_attach = function(client, buffer)
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
    if vim.lsp.codelens.enable then
      vim.lsp.codelens.enable(true, { bufnr = buffer })
    end
    local group = vim.api.nvim_create_augroup('parlens' .. buffer, {})
    vim.api.nvim_create_autocmd({ 'InsertLeave', 'TextChanged' }, {
      group = group,
      buffer = buffer,
      callback = function() refresh_lenses(client) end,
    })
    local names = { 'profile', 'profileAfresh', 'tune', 'tuneHere', 'report', 'fixAll', 'configure', 'cancel' }
    vim.api.nvim_buf_create_user_command(buffer, 'Parlens', function(typed)
      local line = typed.args == 'tuneHere' and vim.fn.line('.') - 1 or nil
      execute(client, 'parlens.' .. (line and 'tune' or typed.args), { uri = vim.uri_from_bufnr(buffer), line = line })
    end, { nargs = 1, complete = function() return names end })
  end,
})
vim.lsp.enable('parlens')

vim.api.nvim_create_autocmd('LspProgress', {
  callback = function(event)
    local client, step = vim.lsp.get_client_by_id(event.data.client_id), event.data.params.value
    if client and client.name == 'parlens' and step.kind == 'report' and given(step.message) then
      vim.api.nvim_echo({ { ('parlens: ' .. step.message):sub(1, vim.v.echospace) } }, false, {})
    end
  end,
})
