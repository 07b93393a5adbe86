import { t as shared } from "../chat/words";

/** The editor's own words, which the chat need not load. Node types come translated from the server. */
const CHINESE = {
  Workflow: "工作流",
  "A past run": "历史运行",
  "Not saved": "未保存",
  "to fix": "处待修正",
  Saved: "已保存",
  "Back to the draft": "返回草稿",
  Undo: "撤销",
  Redo: "重做",
  Tidy: "整理",
  Save: "保存",
  History: "历史",
  Run: "运行",
  Publish: "发布",
  "Open its chat": "打开对话",
  "Node types": "节点类型",
  "If it fails": "失败时",
  cost: "费用",
  "not installed": "未安装",
  "Open the nodes inside": "打开内部节点",
  Id: "标识",
  "An id is letters, digits and _, and no other node's.": "标识由字母、数字和下划线组成，且不能与其他节点重复。",
  "A name of its own, not only digits": "名称不能重复，也不能只有数字",
  "Title and failures": "标题与失败处理",
  Edges: "连线",
  Connect: "连接",
  "Run it": "运行此节点",
  "Upstream nodes keep the outputs of the run shown. Change any, as in":
    "上游节点沿用当前所示运行的输出。可以修改，例如",
  "Changed values": "修改的值",
  "Run this node alone": "只运行此节点",
  "Run from here": "从这里运行",
  Start: "开始",
  Stop: "停止",
  Message: "消息",
  "It gave nothing. An Answer node sends text, and an End node gives outputs.":
    "没有任何结果。“回答”节点发送文本，“结束”节点给出输出。",
  Runs: "运行记录",
  "None yet.": "暂无。",
  Versions: "版本",
  "Compare with": "对比版本",
  "No difference.": "没有差异。",
  "Go back to that version": "回到该版本",
  "Insert a variable into": "插入变量到",
  name: "名称",
  value: "值",
  "Add to": "添加到",
  Add: "添加",
  "One a line": "每行一个",
  "The server did not answer. You may be signed out.": "服务器没有响应，登录可能已失效。",
};

export function t(english: string): string {
  return shared(english, CHINESE);
}
